// Modules, launches and events.

#include <algorithm>
#include <chrono>
#include <csignal>

#include "base/file.h"
#include "module/binary/code_object.h"
#include "tests/engine/hip/mock/device.h"

namespace lockstep::mock {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint64_t resident_blocks = 512;

struct Function {
  trace::Kernel kernel;
  uint32_t max_block_threads;
  uint32_t static_shared_bytes;
};

struct Module {
  module::CodeObject code;
  trace::ModuleId twin;
  std::vector<Function*> functions;
  std::map<std::string, engine::AddressRange> variables;
};

struct Event {
  std::optional<Clock::time_point> time;
};

Handles<Module> modules;
Handles<Function> functions;
Handles<Event> events;

/// The call gives no size. An ELF file from a linker ends with its section headers.
module::CodeObject read_image(const uint8_t* image) {
  require(std::memcmp(image, "\177ELF", 4) == 0, "it is not a code object", hipErrorInvalidImage);
  const uint64_t size = load<uint64_t>(image + 40) + uint64_t{64} * load<uint16_t>(image + 60);
  try {
    return module::read_code_object({image, size}, target());
  } catch (const Unsupported& error) {
    throw Refusal{hipErrorNoBinaryForGpu, error.what()};
  } catch (const Error& error) {
    throw Refusal{hipErrorInvalidImage, error.what()};
  }
}

Bytes read_twin(const module::CodeObject& code) {
  for (const module::CodeObject::Kernel& kernel : code.kernels) {
    if (has_defect("crash:" + kernel.name)) std::raise(SIGSEGV);
    if (const auto path = find_twin(kernel.name + ".ptx")) return read_file(*path);
  }
  throw Refusal{hipErrorNotSupported, "none of its kernels has a twin"};
}

/// As the code object lays them out, whatever the caller believes.
Bytes gather_parameters(const trace::Kernel& kernel, void** parameters, void** extra) {
  const auto& layout = kernel.parameters;
  Bytes block(layout.empty() ? 0 : layout.back().offset + layout.back().size);
  require(parameters == nullptr || extra == nullptr, "it has both parameters and extra");
  if (extra != nullptr) {
    require(extra[0] == as_pointer(HIP_LAUNCH_PARAM_BUFFER_POINTER) &&
                extra[2] == as_pointer(HIP_LAUNCH_PARAM_BUFFER_SIZE) &&
                extra[4] == as_pointer(HIP_LAUNCH_PARAM_END) && load<size_t>(extra[3]) >= block.size(),
            "extra is not a pointer, a sufficient size and 3");
    std::copy_n(static_cast<uint8_t*>(extra[1]), block.size(), block.begin());
    return block;
  }
  require(parameters != nullptr || layout.empty(), "it has no parameters");
  for (size_t i = 0; i < layout.size(); ++i)
    std::memcpy(&block[layout[i].offset], parameters[i], layout[i].size);
  return block;
}

void run(Device& state, void* handle, trace::Launch launch, void* stream, void** parameters, void** extra) {
  const Function& function = functions[handle];
  require(stream == nullptr, "no such stream", hipErrorInvalidHandle);
  require(launch.grid.count() != 0 && launch.block.count() != 0 && launch.block.count() <= 1024 &&
              launch.shared_bytes <= shared_bytes_per_block &&
              uint64_t{launch.grid.x} * launch.block.x <= UINT32_MAX,
          "the grid, the block or the shared memory is out of range");
  require(launch.block.count() <= function.max_block_threads, "the block exceeds the launch bounds",
          hipErrorLaunchFailure);
  if (launch.cooperative) {
    require(!has_defect("no-cooperative"), "the device has no cooperative launches", hipErrorLaunchFailure);
    require(launch.grid.count() <= resident_blocks, "the grid is not resident at once",
            hipErrorCooperativeLaunchTooLarge);
  }
  // HIP lets the sum through, and its handler of the queue's error ends the process.
  if (function.static_shared_bytes + launch.shared_bytes > shared_bytes_per_block) std::abort();
  launch.parameters = gather_parameters(function.kernel, parameters, extra);
  const std::vector<uint64_t> bound = state.bind_descriptors();
  std::optional<Unsupported> refused;
  try {
    state.cpu->launch(function.kernel, launch);
  } catch (const engine::Fault&) {
    state.pending = hipErrorIllegalAddress;
  } catch (const Unsupported& error) {
    refused = error;
  }
  for (const uint64_t object : bound) state.cpu->destroy_object(object);
  if (refused) throw Unsupported(*refused);
  state.busy = true;
}

}  // namespace

HIP_CALL hipModuleLoadData(void** handle, const void* image) {
  return guarded(__func__, [&](Device& state) {
    Module loaded{read_image(static_cast<const uint8_t*>(image)), ++state.last_id};
    require(!has_defect("no-generic") || !loaded.code.target.ends_with("generic"),
            "the device is of no family", hipErrorNoBinaryForGpu);
    state.cpu->load_module(loaded.twin, read_twin(loaded.code));
    *handle = modules.add(std::move(loaded));
  });
}

HIP_CALL hipModuleUnload(void* handle) {
  return guarded(__func__, [&](Device& state) {
    const Module& loaded = modules[handle];
    for (const Function* function : loaded.functions) functions.remove(function);
    for (const auto& [name, range] : loaded.variables)
      state.cpu->destroy_resource(state.allocations.extract(range.start).mapped().id);
    state.cpu->unload_module(loaded.twin);
    modules.remove(handle);
  });
}

HIP_CALL hipModuleGetFunction(void** function, void* handle, const char* name) {
  return guarded(__func__, [&](Device&) {
    Module& loaded = modules[handle];
    const module::CodeObject::Kernel* kernel = loaded.code.find_kernel(name);
    require(kernel != nullptr, "no such kernel", hipErrorNotFound);
    Function found{{.module = loaded.twin, .name = name}, kernel->max_block_threads, kernel->shared_bytes};
    for (const auto& [offset, size] : kernel->arguments) found.kernel.parameters.push_back({offset, size});
    *function = loaded.functions.emplace_back(functions.add(std::move(found)));
  });
}

HIP_CALL hipModuleGetGlobal(hipDeviceptr_t* address, size_t* size, void* handle, const char* name) {
  return guarded(__func__, [&](Device& state) {
    Module& loaded = modules[handle];
    const module::CodeObject::Variable* variable = loaded.code.find_variable(name);
    require(variable != nullptr, "no such variable", hipErrorNotFound);
    if (!loaded.variables.contains(name)) {
      const engine::AddressRange range = state.cpu->bind_variable(++state.last_id, loaded.twin, name);
      require(range.size == variable->size, "the twin's variable has another size");
      state.allocations[range.start] = {state.last_id, range.size};
      loaded.variables[name] = range;
    }
    *address = as_pointer(loaded.variables[name].start);
    *size = variable->size;
  });
}

HIP_CALL hipModuleLaunchKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
                               unsigned y, unsigned z, unsigned shared, void* stream, void** parameters,
                               void** extra) {
  return guarded(__func__, [&](Device& state) {
    run(state, function, {0, {grid_x, grid_y, grid_z}, {x, y, z}, shared}, stream, parameters, extra);
  });
}

HIP_CALL hipModuleLaunchCooperativeKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                          unsigned x, unsigned y, unsigned z, unsigned shared, void* stream,
                                          void** parameters) {
  return guarded(__func__, [&](Device& state) {
    trace::Launch launch{0, {grid_x, grid_y, grid_z}, {x, y, z}, shared};
    launch.cooperative = true;
    run(state, function, launch, stream, parameters, nullptr);
  });
}

HIP_CALL hipEventCreate(void** event) {
  return guarded(__func__, [&](Device&) { *event = events.add({}); });
}

HIP_CALL hipEventDestroy(void* event) {
  return guarded(__func__, [&](Device&) { events.remove(event); });
}

HIP_CALL hipEventRecord(void* event, void* stream) {
  return guarded(__func__, [&](Device&) {
    require(stream == nullptr, "no such stream", hipErrorInvalidHandle);
    events[event].time = Clock::now();
  });
}

HIP_CALL hipEventElapsedTime(float* milliseconds, void* start, void* stop) {
  return guarded(__func__, [&](Device& state) {
    require(events[start].time && events[stop].time, "an event was not recorded", hipErrorInvalidHandle);
    require(!state.busy, "nothing has waited for the events", hipErrorNotReady);
    *milliseconds =
        std::chrono::duration<float, std::milli>(*events[stop].time - *events[start].time).count();
  });
}

}  // namespace lockstep::mock
