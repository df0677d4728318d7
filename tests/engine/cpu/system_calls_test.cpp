#include <string>

#include "tests/engine/cpu/rig.h"
#include "tests/support/catch.h"

namespace lockstep::test {
namespace {

constexpr const char* heap_functions =
    ".extern .func (.param .b64 p) malloc(.param .b64 n); .extern .func free(.param .b64 p);";

std::string text_variable(const std::string& name, const std::string& text) {
  std::string bytes;
  for (const char letter : text) bytes += std::to_string(letter) + ",";
  return fmt::format(".global .b8 {}[] = {{{}0}};", name, bytes);
}

}  // namespace

TEST_CASE("vprintf formats its arguments, counts them, and writes nothing for %n") {
  std::string printed;
  Rig rig({}, {.print = [&](std::string_view text) { printed += text; }});
  rig.shape.block = {2};
  const std::string declarations = ".extern .func (.param .b32 n) vprintf(.param .b64 f, .param .b64 a);" +
                                   text_variable("format", "%-3d|%.2f|%*s|%llx|%n%%\n") +
                                   text_variable("word", "ab");
  const std::string body = R"(
    .local .align 8 .b8 a[40]; mov.u64 %l0, word;
    st.local.u32 [a], %t; st.local.f64 [a+8], 0.5; st.local.u32 [a+16], 4; st.local.u64 [a+24], %l0;
    st.local.u64 [a+32], 0x123456789; mov.u64 %l0, format; cvta.local.u64 %l1, a;)";
  CHECK(rig.run(body + "call (%r0), vprintf, (%l0, %l1); st.u32 [%mine], %r0;", declarations)[1] == 5);
  CHECK(printed == "0  |0.50|  ab|123456789|n%\n1  |0.50|  ab|123456789|n%\n");
  CHECK_THAT(rig.outcome(body + "call (%r0), vprintf, (%l0, 8);", declarations), contains("out of bounds"));
}

TEST_CASE("a failed assertion is a fault that quotes it") {
  const std::string declarations =
      ".extern .func __assertfail(.param .b64 m, .param .b64 f, .param .b32 l, .param .b64 n, .param .b64 "
      "s);" +
      text_variable("what", "i < n") + text_variable("file", "a.cu");
  CHECK(Rig().outcome("setp.eq.u32 %p0, %t, 40; mov.u64 %l0, what; mov.u64 %l1, file; "
                      "@%p0 call __assertfail, (%l0, %l1, 12, 0, 1);",
                      declarations) ==
        "fault: kernel k, block (0, 0, 0), thread (40, 0, 0), PTX line 5: the assertion `i < n` at a.cu:12 "
        "fails");
}

TEST_CASE("memory from malloc is checked like any other") {
  const auto [body, message] = GENERATE(table<const char*, const char*>({
      {"st.u32 [%l0+8], 1; call free, (%l0);", "ran"},
      {"st.u32 [%l0+12], 1;", "out of bounds"},
      {"call free, (%l0); ld.u32 %r0, [%l0];", "out of bounds"},
      {"call free, (%l0); call free, (%l0);", "no live allocation"},
      {"call free, (%base);", "no live allocation"},
      {"ld.u32 %r0, [%base+4096];", "out of bounds"},
      {"", "unsupported: kernel k keeps memory from malloc"},
      {"ld.u32 %r0, [%base+0x10000000];", "may come from an earlier launch's malloc"},
  }));
  CHECK_THAT(Rig().outcome(std::string("call (%l0), malloc, (12);") + body, heap_functions),
             contains(message));
}

TEST_CASE("under a live program, memory from malloc outlasts its launch") {
  Rig rig({}, {.lasting_heap = true});
  rig.shape.block = {1};
  rig.run(
      "call (%l0), malloc, (4); st.u32 [%l0], 7; st.u64 [%base], %l0; call (%l1), malloc, (-1); st.u64 "
      "[%base+8], %l1;",
      heap_functions);
  const auto result = rig.run("ld.u64 %l0, [%base]; ld.u32 %r0, [%l0]; st.u32 [%base+16], %r0;");
  CHECK(std::vector(result.begin() + 2, result.begin() + 5) == std::vector<uint32_t>{0, 0, 7});
}

}  // namespace lockstep::test
