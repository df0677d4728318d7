// PTX: the parser, the analyses, and the cpu engine, which loads it and runs a few threads of each kernel.

#include <algorithm>
#include <set>

#include "engine/cpu/cpu_engine.h"
#include "module/analysis/pointer_use.h"
#include "module/image.h"
#include "module/ptx/slices.h"
#include "module/ptx/syntax.h"
#include "tests/fuzz/harness.h"
#include "trace/reader.h"

namespace lockstep::fuzz {
namespace {

namespace ptx = module::ptx;

constexpr uint64_t buffer_bytes = 1 << 16;

/// Its words are a buffer's address, and its other parameters 1.
void launch(engine::Engine& engine, const ptx::Function& function, uint64_t buffer) {
  trace::Kernel kernel{.module = 1, .name = function.name};
  trace::Launch launch{.grid = {1, 1, 1}, .block = {32, 1, 1}, .shared_bytes = 1024};
  launch.parameters.resize(function.parameter_bytes);
  for (const ptx::Variable& parameter : function.parameters) {
    kernel.parameters.push_back({parameter.offset, static_cast<uint32_t>(parameter.size)});
    if (parameter.size != 0) launch.parameters.at(parameter.offset) = 1;
    if (parameter.size >= sizeof buffer) store(&launch.parameters[parameter.offset], buffer);
  }
  engine.launch(kernel, launch);
}

void run_on_cpu(ByteView image, const ptx::Module& module) {
  // Variables take no memory until they are written, but a sanitizer's shadow of them does.
  if (std::ranges::any_of(module.variables, [](const auto& variable) { return variable.size > 1 << 24; }))
    return;
  const auto engine =
      engine::cpu::create({.time_limit = std::chrono::milliseconds(5)},
                          {.cores = 1, .print = [](std::string_view) {}, .stack_bytes = 1 << 24});
  const uint64_t buffer = engine->reserve({uint64_t{0x7f} << 40, buffer_bytes});
  engine->create_buffer(1, buffer, buffer_bytes);
  engine->load_module(1, image);
  for (const ptx::Function& function : module.functions) {
    if (function.is_kernel) attempt([&] { launch(*engine, function, buffer); });
  }
}

/// Each kernel of a module that parses alone and has an instruction that no earlier one had.
void add_kernels(const std::string& text, std::set<std::string>& seen, std::vector<Bytes>& seeds) {
  constexpr std::string_view opening = ".visible .entry";
  const std::string preamble = text.substr(0, text.find(opening));
  for (size_t at = preamble.size(), end = 0; at < text.size(); at = end) {
    end = std::min(text.find(opening, at + 1), text.size());
    const std::string seed = preamble + text.substr(at, end - at);
    const size_t known = seen.size();
    attempt([&] {
      const ptx::Module module = ptx::parse(seed);
      for (const ptx::Instruction& instruction : module.functions.back().body)
        seen.insert(instruction.opcode + (instruction.modifiers.empty() ? "" : instruction.modifiers[0]));
    });
    if (seen.size() != known && seed.size() < 1 << 13) seeds.push_back(to_bytes(seed));
  }
}

}  // namespace

void test(ByteView input) {
  const std::string text(as_text(input));
  const ptx::Slices slices(text);
  ptx::only_reachable(text, [](std::string_view name) { return name.size() % 2 == 0; });
  const ptx::Module module = ptx::parse(text);
  const module::PointerUse use(text);
  use.function_slots();
  for (const ptx::Function& function : module.functions) {
    use.kernel(function.name);
    use.stored_types(function.name);
    if (const std::optional<std::string> slice = slices.only(function.name)) {
      // A slice that does not parse is passed over, but one that does is believed.
      attempt([&] {
        require(ptx::parse(*slice).find_function(function.name)->body.size() == function.body.size(),
                "a slice keeps all of its kernel");
      });
    }
  }
  run_on_cpu(input, module);
}

std::vector<Bytes> make_seeds() {
  std::vector<Bytes> seeds = read_source_files("corpora", {".ptx"});
  seeds.push_back(read_source_files("tests/module/fixtures", {"sample.ptx"})[0]);
  std::set<std::string> seen;
  for (const auto& file : source_files("corpora", ".lockstep")) {
    const trace::Reader reader(file);
    reader.for_each_event([&](const trace::Event& event) {
      if (const auto* loaded = std::get_if<trace::Module>(&event))
        add_kernels(module::find_ptx(reader.read_blob(loaded->image)).value_or(""), seen, seeds);
      return true;
    });
  }
  return seeds;
}

}  // namespace lockstep::fuzz
