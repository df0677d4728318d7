#include "report/devices.h"

#include <fmt/core.h>

#include "base/names.h"
#include "report/wording.h"

namespace lockstep::report {
namespace {

std::string describe(const engine::Device& device) {
  Sentences facts{device.architecture, device.wave_size != 0 ? fmt::format("wave {}", device.wave_size) : "",
                  device.memory != 0 ? human_bytes(device.memory) : "",
                  device.runtime.empty() ? "" : "runtime " + device.runtime,
                  device.driver.empty() ? "" : "driver " + device.driver};
  std::erase(facts, "");
  return fmt::format("{} ({}): {}", device.name, joined(facts, ", "),
                     device.obstacle.empty() ? "eligible" : "not eligible: " + device.obstacle);
}

}  // namespace

std::string to_text(const std::vector<engine::Inventory>& inventories) {
  std::string text;
  for (const engine::Inventory& inventory : inventories) {
    const auto add = [&](const std::string& line) {
      text += fmt::format("{:<5} {}\n", inventory.engine, printable(line));
    };
    if (inventory.devices.empty()) add("unavailable: " + inventory.problem);
    for (size_t ordinal = 0; ordinal < inventory.devices.size(); ++ordinal)
      add(fmt::format("{}: {}", ordinal, describe(inventory.devices[ordinal])));
  }
  return text;
}

}  // namespace lockstep::report
