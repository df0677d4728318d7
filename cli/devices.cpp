#include "base/error.h"
#include "cli/commands.h"
#include "engine/table.h"
#include "report/json.h"

namespace lockstep::cli {
namespace {

struct DevicesArguments {
  std::string engine;
  std::string library;
  bool allow_gfx_override = false;
  std::string json;
};

int run_devices(const DevicesArguments& arguments) {
  const Destination destination(arguments.json);
  engine::refuse_unwanted_library(arguments.engine, arguments.library);
  std::vector<engine::Inventory> inventories;
  std::string overridden;
  for (const std::string& name : arguments.engine.empty() ? engine::names() : std::vector{arguments.engine}) {
    const bool is_for_it = name == arguments.engine || engine::traits(name).runs_on_amd;
    inventories.push_back(
        engine::take_inventory(name, is_for_it ? arguments.library : "", arguments.allow_gfx_override));
    if (overridden.empty() && !arguments.allow_gfx_override) overridden = engine::gfx_override_problem(name);
  }
  destination.write(report::to_text(inventories), report::to_json(inventories));
  if (!overridden.empty()) throw Error(overridden);
  return !arguments.engine.empty() && inventories.front().devices.empty() ? exit_incomplete : exit_pass;
}

}  // namespace

Command devices_command() {
  Command command{"devices", "List each engine's devices, or say why it has none", "lockstep devices"};
  DevicesArguments& arguments = command.runs(run_devices);
  command.one_of("--engine", arguments.engine, engine::names(),
                 "Only this engine; exit 3 if it has no device");
  command.input("--library", arguments.library, "PATH", "That engine's library, or else that of shim or hip");
  command.flag("--allow-gfx-override", arguments.allow_gfx_override, "Accept HSA_OVERRIDE_GFX_VERSION");
  add_json(command, arguments.json);
  return command;
}

}  // namespace lockstep::cli
