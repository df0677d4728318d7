#include "engine/inventory.h"

#include "base/os/child_process.h"
#include "base/os/worker.h"
#include "base/serialize.h"
#include "engine/table.h"

namespace lockstep::engine {
namespace {

struct Question {
  std::string engine;
  std::string library;
};

/// The worker sends it once when the library has loaded, in case asking for devices then crashes, and at the
/// end.
struct Answer {
  Inventory inventory;
  bool is_final = false;
};

void list_devices(Worker::Input& input) {
  const auto question = deserialize<Question>(input.job);
  const Traits& engine = traits(question.engine);
  Inventory inventory{question.engine};
  try {
    if (engine.library == Traits::Library::required && question.library.empty())
      fail("it needs --library, the CUDA driver library to use");
    inventory.devices = engine.list_devices(question.library, [&] {
      inventory.installed = true;
      input.send(serialize(Answer{inventory}));
    });
    inventory.installed |= !inventory.devices.empty();
  } catch (const std::exception& error) {
    inventory.problem = error.what();
  }
  input.send(serialize(Answer{inventory, true}));
}

const Worker::Task listing("devices", list_devices);

}  // namespace

Inventory take_inventory(const std::string& engine, const std::string& library, bool allow_gfx_override,
                         std::chrono::milliseconds time_limit) {
  Worker worker(listing, serialize(Question{engine, library}));
  Answer answer{{engine}};
  Inventory& inventory = answer.inventory;
  for (Bytes message; !answer.is_final && inventory.problem.empty();) {
    switch (worker.receive(message, time_limit)) {
      case Worker::Outcome::message: answer = deserialize<Answer>(message); break;
      case Worker::Outcome::ended:
        inventory.problem = "the process that asked its library " + worker.stop();
        break;
      case Worker::Outcome::timed_out:
        inventory.problem = fmt::format("its library did not answer in {:g} s",
                                        std::chrono::duration<double>(time_limit).count());
        break;
    }
  }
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
  if (!traits(engine).runs_on_amd) return "";
  for (const std::string& entry : current_environment()) {
    // With a suffix it applies to one device. The runtime ignores an empty value.
    if (entry.starts_with("HSA_OVERRIDE_GFX_VERSION") && !entry.ends_with('=')) {
      return entry + " makes an AMD device pass for another; unset it, or give --allow-gfx-override";
    }
  }
  return "";
}

}  // namespace lockstep::engine
