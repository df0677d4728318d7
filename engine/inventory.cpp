#include "engine/inventory.h"

#include <algorithm>

#include "base/os/child_process.h"
#include "base/os/worker.h"
#include "engine/cpu/cpu_engine.h"
#include "engine/driver/devices.h"
#include "engine/hip/runtime.h"

namespace lockstep::engine {
namespace {

using Fields = std::vector<std::string>;
using Send = std::function<void(const Fields&)>;

/// The first field of each message from the worker.
constexpr const char* installed_tag = "installed";
constexpr const char* device_tag = "device";
constexpr const char* done_tag = "done";

Bytes encode(const Fields& fields) {
  Bytes bytes;
  for (const std::string& field : fields)
    bytes.insert(bytes.end(), field.c_str(), field.c_str() + std::strlen(field.c_str()) + 1);
  return bytes;
}

Fields decode(const Bytes& bytes) {
  Fields fields;
  for (auto start = bytes.begin(), end = start; (end = std::find(start, bytes.end(), 0)) != bytes.end();
       start = end + 1) {
    fields.emplace_back(start, end);
  }
  return fields;
}

std::vector<Device> list_devices(const std::string& engine, const std::string& library, const Send& send) {
  if (engine == "hip") {
    const hip::Runtime runtime = hip::open_runtime(library);
    send({installed_tag});
    return hip::list_devices(runtime);
  }
  if (engine == "cpu") {
    const Description cpu = cpu::create({})->describe();
    return {{cpu.device, cpu.architecture, 32, 0, cpu.driver}};
  }
  if (engine == "shim" && library.empty()) fail("it needs --library, the CUDA driver library to use");
  return driver::list_devices(library);
}

void probe(const std::string& engine, const std::string& library, const Send& send) {
  try {
    for (const Device& device : list_devices(engine, library, send)) {
      send({device_tag, device.name, device.architecture, std::to_string(device.wave_size),
            std::to_string(device.memory), device.runtime, device.driver, device.obstacle});
    }
    send({done_tag, ""});
  } catch (const std::exception& error) {
    send({done_tag, error.what()});
  }
}

/// Returns the problem.
std::string collect(Worker& worker, std::chrono::milliseconds limit, Inventory& inventory) {
  for (Bytes message;;) {
    const Worker::Outcome outcome = worker.receive(message, limit);
    if (outcome == Worker::Outcome::ended) return "the process that asked its library " + worker.stop();
    if (outcome == Worker::Outcome::timed_out)
      return fmt::format("its library did not answer in {:g} s",
                         std::chrono::duration<double>(limit).count());
    const Fields fields = decode(message);
    if (fields.at(0) == done_tag) return fields.at(1);
    inventory.installed = true;
    if (fields.at(0) != device_tag) continue;
    inventory.devices.push_back({fields.at(1), fields.at(2), static_cast<uint32_t>(std::stoul(fields.at(3))),
                                 std::stoull(fields.at(4)), fields.at(5), fields.at(6), fields.at(7)});
  }
}

}  // namespace

Inventory take_inventory(const std::string& engine, const std::string& library, bool allow_gfx_override,
                         std::chrono::milliseconds time_limit) {
  Worker worker([&](const Worker::Send& send) {
    probe(engine, library, [&](const Fields& fields) { send(encode(fields)); });
  });
  Inventory inventory{engine};
  inventory.problem = collect(worker, time_limit, inventory);
  if (!inventory.problem.empty()) inventory.devices.clear();
  for (Device& device : inventory.devices) {
    if (device.obstacle.empty() && !allow_gfx_override) device.obstacle = gfx_override_problem(engine);
  }
  return inventory;
}

std::string default_engine(const std::string& library) {
  // In this order, a machine without HIP is spared starting its CUDA driver twice.
  const bool use_hip =
      take_inventory("hip", library, true).installed && take_inventory("cuda", library, true).devices.empty();
  return use_hip ? "hip" : "cuda";
}

std::string gfx_override_problem(const std::string& engine) {
  if (engine != "hip" && engine != "shim") return "";
  for (const std::string& entry : current_environment()) {
    // With a suffix it applies to one device. The runtime ignores an empty value.
    if (entry.starts_with("HSA_OVERRIDE_GFX_VERSION") && !entry.ends_with('=')) {
      return entry + " makes an AMD device pass for another; unset it, or give --allow-gfx-override";
    }
  }
  return "";
}

}  // namespace lockstep::engine
