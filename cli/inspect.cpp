// info, check and dump.

#include "base/cache.h"
#include "base/limits.h"
#include "base/names.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "replay/module_facts.h"
#include "report/json.h"
#include "trace/describe.h"
#include "trace/seek.h"

namespace lockstep::cli {
namespace {

struct InspectArguments {
  std::string trace;
  std::string json;
};

struct DumpArguments {
  std::string trace;
  Range steps;
  bool calls = false;
  uint32_t module = 0;
  bool ptx = false;
  std::string output;
};

trace::CheckResult check_file(const std::string& path) {
  try {
    return trace::check(trace::Reader(path));
  } catch (const trace::CutOff& error) {
    return {trace::Health::incomplete, error.what()};
  } catch (const trace::Damaged& error) {
    return {trace::Health::damaged, error.what()};
  }
}

/// As its image or as its PTX.
bool has_module(const trace::Reader& reader, const Bytes& contents) {
  bool found = false;
  reader.for_each_event([&](const trace::Event& event) {
    if (const auto* loaded = std::get_if<trace::Module>(&event)) {
      trace::State().validate(event);
      const Bytes image = reader.read_blob(loaded->image);
      found = image == contents || replay::readable_ptx(image, reader.device()) == as_text(contents);
    }
    return !found;
  });
  return found;
}

void dump_module(const trace::Reader& reader, const DumpArguments& arguments) {
  std::optional<Bytes> image;
  reader.for_each_event([&](const trace::Event& event) {
    const auto* loaded = std::get_if<trace::Module>(&event);
    if (loaded == nullptr || loaded->id != arguments.module) return true;
    trace::State().validate(event);
    image = reader.read_blob(loaded->image);
    return false;
  });
  if (!image) fail("{} has no module {}", arguments.trace, arguments.module);
  const std::string contents =
      arguments.ptx ? replay::readable_ptx(*image, reader.device()) : std::string(as_text(*image));
  if (contents.empty()) fail("module {} has no PTX", arguments.module);
  // A module has no room for a mark, and people edit one into a port. So its hash is remembered.
  const Cache dumped("dumped");
  const auto is_unedited = [&](const std::filesystem::path& path) {
    if (File::open(path).size() > limits::generated_file_bytes) return file_holds(path, as_bytes(contents));
    const Bytes earlier = read_file(path);
    return as_text(earlier) == contents || dumped.find(hash128(earlier)) || has_module(reader, earlier);
  };
  write_output(arguments.output, {"a module as `dump` wrote it", is_unedited}, as_bytes(contents));
  dumped.keep(hash128(as_bytes(contents)), {});
}

/// An event belongs to the step that follows it.
void dump_events(const trace::Reader& reader, const Range& steps) {
  const trace::Checkpoint start = trace::checkpoint_before(reader, steps.first);
  trace::State state;
  for (const trace::Event& event : start.events) state.apply(event);
  uint64_t next_step = start.position.last_step + 1;
  for_each_event_after(reader, start, [&](const trace::Event& event) {
    state.validate(event);
    const auto* step = std::get_if<trace::Step>(&event);
    if (step != nullptr) next_step = step->number;
    if (steps.contains(next_step)) print(stdout, printable(describe(event, state)) + '\n');
    if (step != nullptr) ++next_step;
    state.apply(event);
    return next_step <= steps.last;
  });
}

void dump_calls(const trace::Reader& reader) {
  uint64_t number = 0;
  reader.for_each_call([&](const trace::Call& call) {
    print(stdout, fmt::format("call {} {}\n", ++number, printable(describe(call))));
  });
}

int info(const InspectArguments& arguments) {
  const Destination destination(arguments.json);
  const trace::Summary summary = trace::summarise(trace::Reader(arguments.trace));
  destination.write(report::to_text(summary), report::to_json(summary));
  return exit_pass;
}

int check(const InspectArguments& arguments) {
  const Destination destination(arguments.json);
  const trace::CheckResult result = check_file(arguments.trace);
  const bool sound = result.health == trace::Health::sound;
  destination.write(sound ? arguments.trace + " is sound\n" : "", report::to_json(result));
  if (sound) return exit_pass;
  say(result.problem);
  return result.health == trace::Health::damaged ? exit_bad_input : exit_incomplete;
}

int dump(const DumpArguments& arguments) {
  const trace::Reader reader(arguments.trace);
  if (arguments.module != 0) {
    dump_module(reader, arguments);
    return exit_pass;
  }
  try {
    if (arguments.calls) {
      dump_calls(reader);
    } else {
      dump_events(reader, arguments.steps);
    }
  } catch (const Error& error) {
    say(fmt::format("the rest cannot be read: {}", error.what()));
  }
  if (!reader.ending().complete) say("the trace is incomplete: " + reader.ending().reason);
  return exit_pass;
}

Command inspection(Command command, int (*action)(const InspectArguments&)) {
  InspectArguments& arguments = command.runs(action);
  add_trace(command, arguments.trace);
  add_json(command, arguments.json);
  return command;
}

}  // namespace

Command info_command() {
  return inspection({"info", "Say what a trace holds", "lockstep info run.lockstep"}, info);
}

Command check_command() {
  return inspection(
      {"check", "Read a whole trace and say whether it is sound", "lockstep check run.lockstep"}, check);
}

Command dump_command() {
  Command command{"dump", "List a trace's events or calls, or write out a module",
                  "lockstep dump run.lockstep --module 1 --ptx -o kernels.ptx"};
  DumpArguments& arguments = command.runs(dump);
  add_trace(command, arguments.trace);
  command.range("--steps", arguments.steps, "Only these steps, and what leads to each");
  command.flag("--calls", arguments.calls, "The call log instead").excludes("--steps");
  command.count("--module", arguments.module, UINT32_MAX, "Write out this module's image instead")
      .excludes("--steps")
      .excludes("--calls")
      .needs("--output");
  command.text("-o,--output", arguments.output, "FILE", "Where to write it; - is standard output")
      .needs("--module");
  add_force(command);
  command.flag("--ptx", arguments.ptx, "Its PTX, not its image").needs("--module");
  return command;
}

}  // namespace lockstep::cli
