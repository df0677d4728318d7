#pragma once

#include "engine/cpu/cpu_engine.h"

namespace lockstep::test {

/// An engine with one buffer of words, and a way to run a kernel on it.
struct Rig {
  static constexpr trace::ResourceId buffer = 1;
  static constexpr uint64_t wished_address = 0x7f00'0000'0200;
  static constexpr size_t words = 1024;

  explicit Rig(const engine::Settings& settings = {}, const engine::cpu::Options& options = {})
      : engine(engine::cpu::create(settings, options)), address(engine->reserve({wished_address, 1 << 20})) {
    engine->create_buffer(buffer, address, words * 4);
  }

  /// Loads a module with a kernel `k`, in which %t is the thread, %base the buffer, %mine the thread's
  /// word in it and %argument the second parameter. The kernel starts at line 4 and `body` at line 5.
  void load(const std::string& body, const std::string& declarations = "") {
    engine->load_module(
        ++module, as_bytes(fmt::format(
                      R"(.version 8.0
.target sm_89
.address_size 64 {}
.entry k(.param .u64 base, .param .u64 argument) {{ {}
{}
}})",
                      declarations,
                      ".reg .pred %p<4>; .reg .b32 %t, %r<8>; .reg .b64 %base, %mine, %argument, %l<4>; "
                      "ld.param.u64 %base, [base]; ld.param.u64 %argument, [argument]; mov.u32 %t, %tid.x; "
                      "mad.wide.u32 %mine, %t, 4, %base;",
                      body)));
  }

  /// Returns the buffer afterwards.
  std::vector<uint32_t> launch() {
    store(shape.parameters.data(), std::array{address, argument});
    engine->launch({.module = module, .name = "k", .parameters = {{0, 8}, {8, 8}}}, shape);
    std::vector<uint32_t> result(words);
    engine->read(buffer, 0, {reinterpret_cast<uint8_t*>(result.data()), words * 4});
    return result;
  }

  std::vector<uint32_t> run(const std::string& body, const std::string& declarations = "") {
    load(body, declarations);
    return launch();
  }

  /// How a run ends: "fault: ...", "unsupported: ..." or "ran".
  std::string outcome(const std::string& body, const std::string& declarations = "") {
    try {
      run(body, declarations);
      return "ran";
    } catch (const engine::Fault& fault) {
      return std::string("fault: ") + fault.what();
    } catch (const Unsupported& refusal) {
      return std::string("unsupported: ") + refusal.what();
    }
  }

  /// The buffer if each thread of one block had written `word(thread)` to its own word.
  template <class Function>
  std::vector<uint32_t> each_thread(Function word) const {
    std::vector<uint32_t> result(words);
    for (uint32_t thread = 0; thread < shape.block.x; ++thread) result[thread] = word(thread);
    return result;
  }

  std::unique_ptr<engine::Engine> engine;
  uint64_t address;
  uint64_t argument = 0;
  trace::ModuleId module = 0;
  trace::Launch shape{.block = {70}, .parameters = Bytes(16)};
};

}  // namespace lockstep::test
