#include "module/analysis/pointer_use.h"

#include "module/ptx/slices.h"
#include "module/ptx/syntax.h"
#include "tests/module/fixture.h"
#include "tests/support/catch.h"

namespace lockstep::module {
namespace {

/// The flags that are set, as in "address number".
std::string flags(const KernelUse& kernel, uint32_t offset) {
  const WordUse& use = kernel.words.at(offset);
  std::string text;
  for (const auto& [set, name] : {std::pair{use.address, " address"},
                                  {use.handle, " handle"},
                                  {use.copied, " copied"},
                                  {use.offset, " offset"},
                                  {use.number, " number"},
                                  {use.opaque, " opaque"}}) {
    if (set) text += name;
  }
  return text.empty() ? "unread" : text.substr(1);
}

/// A kernel with a block `p` of 32 bytes. The registers a, b and c hold the words at 0, 8 and 16.
KernelUse analyse(const std::string& body, const std::string& before = "") {
  return PointerUse(test::ptx_module(before + R"(
    .entry k(.param .align 16 .b8 p[32]) {
      .reg .b64 a, b, c, x, y, z; .reg .b32 lo, hi; .reg .pred q;
      ld.param.v2.u64 {a, b}, [p]; ld.param.u64 c, [p + 16];
  )" + body + "}"))
      .kernel("k")
      .value();
}

TEST_CASE("a compiled kernel's slice says of its parameters what the whole module does") {
  const ptx::Slices slices(test::module_fixture_text("sample.ptx"));
  const PointerUse whole(slices.text());
  const ptx::Module parsed = ptx::parse(slices.text());
  size_t words = 0;
  for (const ptx::Function& function : parsed.functions) {
    if (!function.is_kernel) continue;
    const KernelUse sliced = PointerUse(slices.only(function.name).value()).kernel(function.name).value();
    const KernelUse expected = whole.kernel(function.name).value();
    CHECK(sliced.calls_through_pointers == expected.calls_through_pointers);
    if (sliced.calls_through_pointers) continue;
    CHECK(sliced.follows_loaded_pointers == expected.follows_loaded_pointers);
    for (const auto& [offset, use] : expected.words) CHECK(flags(sliced, offset) == flags(expected, offset));
    words += expected.words.size();
  }
  CHECK(words != 0);
}

TEST_CASE("a slice keeps one kernel's body, and everything outside kernels") {
  const std::string start =
      ".global .b8 t[2] = {1, 2};\n.entry declared();\n.func f() { ret; }\n// .entry no() {\n.entry a()\n{";
  const std::string a = R"( { mov.b64 {x, y}, z; } /* } */ .pragma "}"; // }
)";
  const std::string middle = "}\n.visible .entry b(.param .u64 p) .maxntid 32 {";
  const ptx::Slices slices(start + a + middle + " ret; }");
  CHECK(slices.only("a") == start + a + middle + "}");
  CHECK(slices.only("b") == start + middle + " ret; }");
  for (const char* name : {"declared", "f", "no"}) CHECK(!slices.only(name));
  for (size_t size = 0; size <= start.size() + a.size(); ++size)
    CHECK(!ptx::Slices(slices.text().substr(0, size)).only("a"));
}

TEST_CASE("only what a kernel can reach is kept, on the lines where it was") {
  const auto names_in = [](const ptx::Module& module) {
    std::string names;
    for (const ptx::Variable& variable : module.variables) names += variable.name + ' ';
    for (const ptx::Function& function : module.functions) names += function.name + ' ';
    return names;
  };
  const auto is_a = [](std::string_view name) { return name == "a"; };
  const std::string text = R"(.version 8.0
    .target sm_89
    .address_size 64
    .func (.param .b32 r) far(.param .b32 x);
    .extern .func unused();
    .func pointed_at() { ret; }
    .global .align 8 .u64 table[1] = {pointed_at};
    .const .b8 theirs[2] = {1, 2};
    .global .u32 one, two;
    // .globl b
    .visible .entry b() .maxntid 32, 1, 1 .pragma "nounroll"; {
      .reg .b64 %x; { mov.u64 %x, theirs; } /* } */ call unused, ();
    }
    .func near() { .param .b32 p; .param .b32 q; call (p), far, (q); }
    .visible .entry a() { .reg .b64 %x; mov.u64 %x, table; call near, (); }
    .func (.param .b32 r) far(.param .b32 x) { ret; })";
  const ptx::Module kept = ptx::parse(ptx::only_reachable(text, is_a));
  CHECK(names_in(kept) == "table one two far pointed_at near a ");
  CHECK(kept.find_function("a")->line == ptx::parse(text).find_function("a")->line);
  for (const std::string& whole : {text + ".entry c() {", text + ".section .debug_info {}"})
    CHECK(ptx::only_reachable(whole, is_a) == whole);

  const std::string compiled = test::module_fixture_text("sample.ptx");
  for (const ptx::Function& function : ptx::parse(compiled).functions) {
    if (!function.is_kernel) continue;
    const ptx::Module alone = ptx::parse(
        ptx::only_reachable(compiled, [&](std::string_view name) { return name == function.name; }));
    CHECK(alone.find_function(function.name)->body.size() == function.body.size());
    CHECK(std::ranges::count(alone.functions, true, &ptx::Function::is_kernel) == 1);
  }
}

TEST_CASE("what nvcc's kernels do with their parameters, optimised or not") {
  const std::string file = GENERATE("sample.ptx", "debug.ptx");
  INFO(file);
  const PointerUse module(test::module_fixture_text(file));
  const auto kernel = [&](const char* name) { return module.kernel(name).value(); };

  CHECK(flags(kernel("strided"), 0) == "address");
  CHECK(flags(kernel("strided"), 8) == "number");
  CHECK(flags(kernel("strided"), 16) == "number");
  CHECK(!kernel("strided").follows_loaded_pointers);

  CHECK(flags(kernel("packed"), 0) == "number");
  CHECK(flags(kernel("packed"), 4) == "address");
  CHECK(kernel("packed").words.size() == 3);

  CHECK(flags(kernel("walk"), 0) == "address");
  CHECK(flags(kernel("walk"), 8) == "address");
  CHECK(kernel("walk").follows_loaded_pointers);

  CHECK(flags(kernel("link"), 8) == "copied");
  CHECK(flags(kernel("link"), 16) == "offset");
  CHECK(flags(kernel("span"), 8) == "address");
  CHECK(flags(kernel("apply"), 16) == "address");
  CHECK(flags(kernel("sample"), 0) == "handle");
  CHECK(flags(kernel("sample"), 8) == "handle");
  CHECK(!kernel("sample").uses_loaded_handles);

  CHECK(!module.kernel("_Z5twicef"));
  REQUIRE(module.function_slots().size() == 2);
  CHECK(module.function_slots()[1].variable == "operations");
  CHECK(module.function_slots()[1].offset == 8);
}

TEST_CASE("a word is followed through being put together from halves") {
  const std::string join =
      GENERATE("mov.b64 x, {lo, hi};", "cvt.u64.u32 x, lo; cvt.u64.u32 y, hi; bfi.b64 x, y, x, 32, 32;",
               "cvt.u64.u32 y, hi; shl.b64 z, y, 32; cvt.u64.u32 x, lo; or.b64 x, x, z;");
  const KernelUse use =
      analyse("ld.param.u32 lo, [p + 20]; ld.param.u32 hi, [p + 24]; " + join + "st.global.u8 [x], 0;");
  CHECK(flags(use, 20) == "address");
  CHECK(flags(use, 16) == "number");
  CHECK(flags(use, 0) == "unread");
}

TEST_CASE("the pointer of a sum is told from its index") {
  const KernelUse use =
      analyse("cvta.to.global.u64 x, a; add.s64 y, b, x; mad.lo.s64 z, c, 4, y; st.global.u8 [z], 0;");
  CHECK(flags(use, 0) == "address");
  CHECK(flags(use, 8) == "number");
  CHECK(flags(use, 16) == "number");
}

TEST_CASE("a null test and rounding leave a pointer a pointer") {
  const KernelUse use = analyse(
      "setp.eq.u64 q, a, 0; add.s64 x, a, 255; and.b64 y, x, -256; st.u8 [y], 0; setp.eq.u64 q, b, 0;");
  CHECK(flags(use, 0) == "address");
  CHECK(flags(use, 8) == "number");
}

TEST_CASE("parameters are read through a register that holds their address") {
  CHECK(flags(analyse("mov.u64 x, p; add.s64 y, x, 16; ld.param.u64 z, [y + 8]; st.global.u8 [z], 0;"), 24) ==
        "address");
  const KernelUse indexed =
      analyse("mov.u64 x, p; cvt.u64.u32 z, %tid.x; add.s64 y, x, z; ld.param.u64 z, [y];");
  CHECK(flags(indexed, 24) == "opaque");
}

TEST_CASE("what one call passes does not reach the result of another") {
  const KernelUse use =
      analyse("call (x), same, (a); call (y), same, (b); st.global.u64 [x], y; call endless, (c);", R"(
    .func (.reg .b64 out) same(.reg .b64 in) { mov.b64 out, in; ret; }
    .func endless(.reg .b64 in) { .reg .b64 next; add.s64 next, in, 1; st.u8 [next], 0; call endless, (next); }
  )");
  CHECK(flags(use, 0) == "address");
  CHECK(flags(use, 8) == "copied");
  CHECK(flags(use, 16) == "address");
}

TEST_CASE("an indirect call reaches the functions whose addresses are taken") {
  const KernelUse use = analyse("mov.u64 x, clear; to: .callprototype _ (.reg .b64 _); call x, (a), to;",
                                ".func clear(.reg .b64 in) { st.u8 [in], 0; }");
  CHECK(flags(use, 0) == "address");
  CHECK(use.takes_function_addresses);
  CHECK(!analyse("").takes_function_addresses);
}

TEST_CASE("what cannot be followed is opaque") {
  CHECK(flags(analyse("st.shared.u64 [0], a;"), 0) == "opaque");
  CHECK(flags(analyse("{ .param .b64 v; st.param.b64 [v], a; call free, (v); }",
                      ".extern .func free(.param .b64 v);"),
              0) == "opaque");
  CHECK(flags(analyse(".local .b64 v; st.local.u64 [v], a; mov.u64 x, v; st.global.u64 [b], x;"), 0) ==
        "opaque");
  CHECK(flags(analyse("ld.global.u64 x, [b]; setp.eq.u64 q, x, a;"), 0) == "opaque");
  CHECK(flags(analyse("xor.b64 x, a, 5; st.global.u8 [x], 0;"), 0) == "number opaque");
}

TEST_CASE("values from memory are noticed where they serve as addresses or handles") {
  CHECK(analyse("ld.global.u32 lo, [a]; ld.global.u32 hi, [a + 4]; mov.b64 x, {lo, hi}; st.u8 [x], 0;")
            .follows_loaded_pointers);
  CHECK(!analyse("ld.global.u32 lo, [a]; cvt.u64.u32 x, lo; add.s64 y, a, x; st.u8 [y], 0;")
             .follows_loaded_pointers);
  CHECK(analyse("ld.const.u64 x, [0]; suq.width.b32 lo, [x];").uses_loaded_handles);
}

}  // namespace
}  // namespace lockstep::module
