#include "engine/table.h"

#include <algorithm>

#include "engine/cpu/cpu_engine.h"
#include "engine/driver/driver_engine.h"
#include "engine/driver/shim_error.h"
#include "engine/hip/hip_engine.h"
#include "engine/hip/runtime.h"

namespace lockstep::engine {
namespace {

using Loaded = std::function<void()>;

std::vector<Device> driver_devices(const std::string& library, const Loaded& /*loaded*/) {
  return driver::list_devices(library);
}

std::vector<Device> hip_devices(const std::string& library, const Loaded& loaded) {
  const hip::Runtime runtime = hip::open_runtime(library);
  loaded();
  return hip::list_devices(runtime);
}

std::vector<Device> cpu_devices(const std::string& /*library*/, const Loaded& /*loaded*/) {
  const Description cpu = cpu::create({})->describe();
  return {{cpu.device, cpu.architecture, 32, 0, cpu.driver}};
}

compiler::Compiled compile_with_nvrtc(const compiler::Source& source, const std::string& architecture,
                                      const std::string& /*library*/) {
  return compiler::compile_to_ptx(source, architecture);
}

/// Where there is a runtime, its own compiler makes the code that suits it best.
compiler::Compiled compile_with_hiprtc(const compiler::Source& source, const std::string& architecture,
                                       const std::string& library) {
  std::string runtime;
  try {
    runtime = hip::open_runtime(library).path;
  } catch (const Unavailable&) {
    runtime = library;
  }
  return compiler::compile_for_amd(source, architecture, runtime);
}

}  // namespace

std::span<const Traits> table() {
  static const std::vector<Traits> rows{
      {.name = "cuda",
       .create = driver::create,
       .list_devices = driver_devices,
       .native_extensions = {".cubin", ".ptx", ".py", ".hip", ".cu"},
       .compile = compile_with_nvrtc},
      {.name = "shim",
       .create = driver::create_shim,
       .list_devices = driver_devices,
       .library = Traits::Library::required,
       .native_extensions = {".hsaco", ".ptx", ".py"},
       .own_error = driver::shim_error,
       .runs_on_amd = true,
       .hands_over = true},
      {.name = "hip",
       .create = hip::create,
       .list_devices = hip_devices,
       .native_extensions = {".hsaco", ".hip", ".spv", ".py", ".cu"},
       .compile = compile_with_hiprtc,
       .runs_on_amd = true,
       .ports_only = true},
      {.name = "cpu",
       .create = [](const Settings& settings) { return cpu::create(settings); },
       .list_devices = cpu_devices,
       .library = Traits::Library::refused,
       .native_extensions = {".ptx", ".py", ".hip", ".cu"},
       .compile = compile_with_nvrtc,
       .interprets = true,
       .perturbs = true},
  };
  return rows;
}

std::vector<std::string> names() {
  std::vector<std::string> all;
  for (const Traits& row : table()) all.push_back(row.name);
  return all;
}

const Traits& traits(std::string_view name) {
  static const Traits unknown;
  const auto row = std::ranges::find(table(), name, &Traits::name);
  return row == table().end() ? unknown : *row;
}

void refuse_unwanted_library(const std::string& name, const std::string& library) {
  if (traits(name).library == Traits::Library::refused && !library.empty())
    fail("the {} engine takes no --library", name);
}

std::unique_ptr<Engine> create(const std::string& name, const Settings& settings) {
  if (traits(name).create == nullptr) fail<Unavailable>("there is no engine named {}", name);
  return traits(name).create(settings);
}

}  // namespace lockstep::engine
