#include "module/ptx/syntax.h"

#include "base/error.h"
#include "module/linking.h"
#include "tests/module/fixture.h"
#include "tests/support/catch.h"

namespace lockstep::module::ptx {
namespace {

using test::contains;
using test::ptx_module;

Function kernel_with(const std::string& body) {
  return parse(ptx_module(".entry k() {\n" + body + "}")).functions.at(0);
}

uint64_t constant(const std::string& expression) {
  return kernel_with(".reg .b64 r; mov.b64 r, " + expression + ";").body.at(0).operands.at(1).value;
}

TEST_CASE("nvcc's output parses, optimised and with debug information") {
  const Module module = parse(test::module_fixture_text(GENERATE("sample.ptx", "debug.ptx")));
  CHECK(module.version == 90);
  CHECK(module.architecture == 89);
  CHECK(module.address_size == 64);

  const Variable& weights = *module.find_variable("weights");
  CHECK(weights.space == Space::constant);
  CHECK(weights.size == 16);
  CHECK(load<float>(&weights.initial.at(8)) == -2.0F);
  const AddressSlot& slot = module.find_variable("second_seed")->addresses.at(0);
  CHECK(module.variables[slot.symbol.index].name == "seeds");
  CHECK((slot.generic && slot.addend == 4));

  const Function& apply = *module.find_function("apply");
  CHECK((apply.is_kernel && apply.defined));
  CHECK(apply.parameters.at(2).offset == 16);
  CHECK(apply.parameter_bytes == 24);
  CHECK(apply.targets.size() == 2);
  CHECK(module.find_function("_Z5twicef")->defined);
  CHECK(module.find_function("absent") == nullptr);
}

TEST_CASE("each form of operand has its own kind") {
  const Function kernel = kernel_with(R"(
    .reg .pred p, q; .reg .b32 %r<4>; .reg .b64 a; .reg .v2 .f32 v; .shared .b8 tile[64];
    @!p ld.shared::cta.L1::evict_last.v2.u32 {%r1, _}, [tile + -8];
    setp.lt.and.s32 p|q, %tid.x, -5, !q;
    tex.2d.v4.f32.f32 {%r0, %r1, %r2, %r3}, [a, v];
    fma.rn.f32 v.y, 0f3F800000, .5, -1e-1;
    vadd.u32.u32.u32 %r0, %r1.b2, %r2;
    mov.u64 a, tile+12;
  )");
  const Instruction& ld = kernel.body.at(0);
  CHECK(ld.mnemonic() == "ld.shared::cta.L1::evict_last.v2.u32");
  CHECK(ld.line == 7);
  CHECK(ld.guard->negated);
  CHECK(ld.operands[0].elements.at(1).kind == OperandKind::sink);
  CHECK(ld.operands[1].elements.at(0).symbol == Symbol{SymbolKind::variable, 0});
  CHECK(static_cast<int64_t>(ld.operands[1].value) == -8);

  const auto& setp = kernel.body.at(1).operands;
  CHECK(setp[0].kind == OperandKind::pair);
  CHECK(setp[0].elements.at(0).reg == ld.guard->reg);
  CHECK(setp[1].name == "%tid.x");
  CHECK(setp[3].negated);

  const Operand& coordinates = kernel.body.at(2).operands[1].elements.at(1);
  const auto& fma = kernel.body.at(3).operands;
  CHECK(fma[0].reg == coordinates.elements.at(1).reg);
  CHECK((fma[1].kind == OperandKind::f32 && fma[1].value == 0x3f800000));
  CHECK(std::bit_cast<double>(fma[2].value) == 0.5);
  CHECK(std::bit_cast<double>(fma[3].value) == -0.1);
  CHECK(kernel.body.at(4).operands[1].name == "b2");
  CHECK(kernel.body.at(5).operands[1].value == 12);
}

TEST_CASE("blocks have their own registers and labels") {
  const Function kernel = kernel_with(R"(
    .reg .b32 t, %r<4000000000>;
    again: mov.b32 t, %r3999999999;
    { .reg .b32 t; bra again; again: mov.b32 t, 1; bra done; }
    bra again;
    done:
  )");
  const auto target = [&](size_t at) {
    return kernel.labels.at(kernel.body.at(at).operands[0].symbol.index).instruction;
  };
  CHECK(kernel.registers.size() == 3);
  CHECK(kernel.body[0].operands[0].reg != kernel.body[2].operands[0].reg);
  CHECK(target(1) == 2);
  CHECK(target(3) == 5);
  CHECK(target(4) == 0);
}

TEST_CASE("calls, aliases and target lists resolve") {
  const Module module = parse(ptx_module(R"(
    .func (.reg .b32 y) real(.reg .b32 x) { call (y), real, (x); ret; }
    .func (.reg .b32 y) other(.reg .b32 x);
    .entry k(.param .u8 a, .param .u64 .ptr .global .align 256 b) .maxntid 64, 2 {
      .reg .b32 r;
      call (r), other, (7);
      list: .branchtargets first, second;
      first: brx.idx r, list;
      second: ret;
    }
    .alias other, real;
  )"));
  const Function& real = module.functions.at(0);
  CHECK(real.body[0].operands[2].elements.at(0).reg == real.parameters[0].reg);
  const Function& kernel = module.functions.at(2);
  CHECK(kernel.parameters[1].offset == 8);
  CHECK(kernel.directives.at(0).values == std::vector<uint64_t>{64, 2});
  CHECK(kernel.body[0].operands[1].symbol == Symbol{SymbolKind::function, 0});
  CHECK(kernel.body[1].operands[1].symbol == Symbol{SymbolKind::targets, 0});
  CHECK(kernel.labels.at(kernel.targets[0].symbols.at(1).index).instruction == 2);
}

TEST_CASE("initial values are laid out by type and dimension") {
  const Module module = parse(ptx_module(R"(
    .global .s16 grid[][2] = {{-1}, {2, 3}};
    .const .f32 half = 0.5;
    .global .b8 packed[3] = {0xff00(0x1234), 0xff(generic(grid) + 2), 0xff00(grid)};
    .extern .shared .align 16 .b8 dynamic[];
  )"));
  CHECK(module.variables[0].size == 8);
  CHECK(module.variables[0].initial == Bytes{0xff, 0xff, 0, 0, 2, 0, 3, 0});
  CHECK(module.variables[1].initial == Bytes{0, 0, 0, 0x3f});
  CHECK(module.variables[2].initial == Bytes{0x12, 0, 0});
  CHECK(module.variables[2].addresses.at(0).addend == 2);
  CHECK(module.variables[2].addresses.at(1).first_byte == 1);
  CHECK((module.variables[3].size == 0 && module.variables[3].alignment == 16));
}

TEST_CASE("constant expressions follow C") {
  CHECK(constant("1 + 2 * 3 - 010") == UINT64_MAX);
  CHECK(constant("(0b101 << 4 | 0xF) ^ 1") == 0x5e);
  CHECK(constant("-8 >> 1") == static_cast<uint64_t>(-4));
  CHECK(constant("-1 < 1U ? 5 : WARP_SZ") == 32);
  CHECK(constant("(.s64)0x8000000000000000 / -1") == uint64_t{1} << 63);
}

TEST_CASE("an error names its place and cause") {
  CHECK_THROWS_WITH(kernel_with("  mov.b32 %r1, 0;"), "PTX line 5, column 11: '%r1' is not declared");
  CHECK_THROWS_WITH(kernel_with(".reg .b32 %r<2>; mov.b32 %r2, 0;"), contains("'%r2' is not declared"));
  CHECK_THROWS_WITH(kernel_with("{ inner: } bra inner;"), contains("'inner' is not declared"));
  CHECK_THROWS_WITH(kernel_with("a: a:"), contains("declared twice"));
  CHECK_THROWS_WITH(kernel_with(".reg .b32 r; @r ret;"), contains("not a predicate"));
  CHECK_THROWS_WITH(kernel_with("ret"), contains("expected a value, found '}'"));
  CHECK_THROWS_WITH(kernel_with("/* ret;"), contains("never ends"));
  CHECK_THROWS_WITH(constant("1 / 0"), contains("division by zero"));
  CHECK_THROWS_WITH(constant("0f12"), contains("8 hexadecimal digits"));
  CHECK_THROWS_WITH(constant("99999999999999999999"), contains("out of range"));
  CHECK_THROWS_WITH(parse(""), contains("expected '.version'"));
  CHECK_THROWS_WITH(parse(ptx_module(".global .u8 a[1] = {1, 2};")), contains("too many values"));
  CHECK_THROWS_WITH(parse(ptx_module(".global .align 3 .u8 a;")), contains("not a power of two"));
  CHECK_THROWS_WITH(parse(ptx_module(".func f(); .func f(.param .b32 x) {}")), contains("differs"));
}

TEST_CASE("numbered names stand for as many variables or labels") {
  const Module module = parse(ptx_module(R"(
    .global .u32 counter<2>;
    .entry k() {
      .reg .b32 r<WARP_SZ>; .param .u64 %arg<3>;
      st.param.u64 [%arg2], 1; mov.b32 r01, r1;
      L0: list: .branchtargets L<2>; L1: ret;
    }
  )"));
  CHECK(module.find_variable("counter1")->size == 4);
  CHECK(module.find_variable("counter2") == nullptr);
  const Function& kernel = module.functions.at(0);
  CHECK(kernel.body[0].operands[0].elements.at(0).symbol == Symbol{SymbolKind::variable, 2});
  CHECK(kernel.body[1].operands[0].reg == kernel.body[1].operands[1].reg);
  CHECK(kernel.targets.at(0).symbols.size() == 2);
}

TEST_CASE("a hidden parameter takes room, but is not passed") {
  // As cuFuncGetParamInfo gave them on an H200.
  const Module module = parse(ptx_module(R"(
    .entry k(.param .u64 a, .hidden .param .u32 b, .param .u32 c) { .reg .b32 r; ld.param.u32 r, [b]; })"));
  REQUIRE(module.functions.at(0).parameters.size() == 2);
  CHECK(module.functions[0].parameters[1].offset == 12);
}

// ptxas 13.0 takes each of these.
TEST_CASE("rare forms parse") {
  const char* text =
      GENERATE(".func f(.align 8 .param .b8 a[8]) {}",
               ".entry k(.param .u64 .ptr .texref a) .maxntid WARP_SZ .local_maxnreg 32 {}",
               ".align 8 .global .u32 x;", "#line 5 \"a.cu\"\n# 6 \"a.cu\" 2\n",
               ".global .texref t = {width = 4, filter_mode = nearest};", ".func f() .func f() {}",
               ".entry k() { .extern .func g(); .target sm_89 call g; }",
               ".entry k() { .reg .b32 r; mov.u32 r, %tid.r; mov.u32 r, %laneid+1; }",
               ".entry k() { .reg .b32 r; ld.shared.u32 r, [%reserved_smem_offset_begin]; }");
  CHECK_NOTHROW(parse(ptx_module(text)));
}

TEST_CASE("what may be valid is called unsupported, and not malformed") {
  const std::string text =
      GENERATE(ptx_module(".global .u32 v[4]; .entry k() { .reg .b32 r; ld.global.u32 r, v[1]; }"),
               ptx_module(".entry k() { @%is_explicit_cluster ret; }"), ptx_module(".global .b16 x = 1.0;"),
               ptx_module(".global .u64 x = 1 << 64;"), ptx_module(".global .u8 x<2000000000>;"),
               ptx_module(".entry k() .invented 3 {}"),
               std::string(".version 12.0 .target sm_200 .entry k() { invented <1>; }"));
  CHECK_THROWS_AS(parse(text), Unsupported);
  CHECK_THROWS_WITH(parse(text), contains("supported"));
}

TEST_CASE("joined modules keep their private names, and share weak ones") {
  const std::string common = R"(
    .weak .func shared_by_both() { ret; }
    .common .global .u32 total;
    .func add() { .reg .b64 r; mov.u64 r, $str; add.u64 r, r, 1; }
  )";
  const Module module = parse(join_ptx(
      {ptx_module(".global .u8 other, $str[1] = {1}; .global .u8 shown = 1; .weak .global .u8 w = 1;" +
                  common),
       ptx_module(".global .u8 $str[1] = {2}; .visible .global .u8 shown = 2, w = 2;" + common)}));
  for (const auto& [name, value] : {std::pair{"add", 1}, {"add$file2", 2}}) {
    const Symbol text = module.find_function(name)->body.at(0).operands.at(1).symbol;
    CHECK(module.variables.at(text.index).initial.at(0) == value);
    CHECK(module.find_function(name)->body.at(1).opcode == "add");
  }
  CHECK(module.find_variable("shown")->initial == Bytes{2});
  CHECK(module.find_variable("w")->initial == Bytes{2});
  CHECK(module.find_function("shared_by_both")->defined);
  const std::string strong = ptx_module(".visible .func f() {}");
  CHECK_THROWS_WITH(parse(join_ptx({strong, strong})), contains("defined twice"));
}

TEST_CASE("nesting and sizes are bounded") {
  CHECK_THROWS_WITH(kernel_with(std::string(100000, '{')), contains("nested more than"));
  CHECK_THROWS_WITH(constant(std::string(100000, '(')), contains("nested more than"));
  CHECK_THROWS_WITH(constant(std::string(100000, '~')), contains("nested more than"));
  CHECK_THROWS_WITH(parse(ptx_module(".global .u64 a[1 << 32][1 << 32];")), contains("larger than"));
  CHECK_THROWS_WITH(parse(ptx_module(".global .u8 a[2][1 << 38] = {{1}, {1}};")),
                    contains("too much memory"));
  CHECK_THROWS_WITH(parse(ptx_module(".entry k(.param .b8 p[1 << 21]) {}")), contains("parameters take"));
}

TEST_CASE("a text that is cut off inside a function is refused") {
  const std::string text = test::module_fixture_text("sample.ptx");
  for (size_t size = text.rfind(".entry") + 1; size <= text.rfind('}'); ++size) {
    CHECK_THROWS_AS(parse(text.substr(0, size)), Error);
  }
}

}  // namespace
}  // namespace lockstep::module::ptx
