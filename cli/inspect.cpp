// info and dump.

#include "base/cache.h"
#include "base/limits.h"
#include "base/names.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "replay/module_facts.h"
#include "report/dump.h"
#include "report/json.h"
#include "tools/dump/kernels.h"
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
  KernelFilter kernels;
  std::string json;
  bool calls = false;
  uint32_t module = 0;
  bool ptx = false;
  std::string output;
};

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

std::string module_contents(const trace::Reader& reader, const DumpArguments& arguments) {
  std::optional<Bytes> image;
  reader.for_each_event([&](const trace::Event& event) {
    const auto* loaded = std::get_if<trace::Module>(&event);
    if (loaded == nullptr || loaded->id != arguments.module) return true;
    trace::State().validate(event);
    image = reader.read_blob(loaded->image);
    return false;
  });
  if (!image) fail("{} has no module {}", arguments.trace, arguments.module);
  std::string contents =
      arguments.ptx ? replay::readable_ptx(*image, reader.device()) : std::string(as_text(*image));
  if (contents.empty()) fail("module {} has no PTX", arguments.module);
  return contents;
}

void dump_code(const trace::Reader& reader, const DumpArguments& arguments) {
  if (!arguments.ptx && !arguments.kernels.empty())
    fail("only PTX can be cut down to some kernels: add --ptx");
  if (!arguments.ptx && arguments.output.empty()) fail("--module requires --output, or --ptx");
  const std::string contents = arguments.kernels.empty()
                                   ? module_contents(reader, arguments)
                                   : tools::ptx_of_kernels(reader, arguments.kernels, arguments.module);
  // A module has no room for a mark, and people edit one into a port. So its hash is remembered.
  const Cache dumped("dumped");
  const auto is_unedited = [&](const std::filesystem::path& path) {
    if (File::open(path).size() > limits::generated_file_bytes) return file_holds(path, as_bytes(contents));
    const Bytes earlier = read_file(path);
    return as_text(earlier) == contents || dumped.find(hash128(earlier)) || has_module(reader, earlier);
  };
  write_output(arguments.output.empty() ? "-" : arguments.output,
               {"a module as `dump` wrote it", is_unedited}, as_bytes(contents));
  dumped.keep(hash128(as_bytes(contents)), {});
}

/// The kernels of as much of the trace as can be read.
ShortNames short_names_in(const trace::Reader& reader) {
  const trace::Checkpoint last = last_checkpoint(reader);
  std::vector<std::string> names = tools::kernel_names(last.census);
  try {
    for_each_event_after(reader, last, [&](const trace::Event& event) {
      if (const auto* kernel = std::get_if<trace::Kernel>(&event)) names.push_back(kernel->name);
      return true;
    });
  } catch (const Error&) {
    return ShortNames(names);
  }
  return ShortNames(names);
}

/// An event belongs to the step that follows it. `json` is null unless it is wanted.
void dump_events(const trace::Reader& reader, const DumpArguments& arguments, report::DumpJson* json) {
  const Range& steps = arguments.steps;
  const KernelFilter& kernels = arguments.kernels;
  const bool prints = arguments.json != "-";
  const ShortNames names = short_names_in(reader);
  const trace::Checkpoint start = trace::checkpoint_before(reader, steps.first);
  trace::State state;
  tools::LaunchDecoder decoder(reader, state);
  const auto dump_step = [&](const trace::Step& step) {
    const auto* launch = std::get_if<trace::Launch>(&step.operation);
    if (!(launch != nullptr ? kernels.takes(state.kernel(launch->kernel).name) : kernels.takes_other_steps()))
      return;
    const report::Arguments decoded =
        launch != nullptr ? decoder.decode(*launch, step.number) : report::Arguments();
    if (prints)
      print(stdout,
            (kernels.only.empty() ? report::step_line : report::step_lines)(step, state, decoded, names));
    if (json != nullptr) json->add(step, state, decoded);
  };
  for (const trace::Event& event : start.events) state.apply(event);
  uint64_t next_step = start.position.last_step + 1;
  for_each_event_after(reader, start, [&](const trace::Event& event) {
    state.validate(event);
    if (const auto* step = std::get_if<trace::Step>(&event)) {
      if (steps.contains(step->number)) dump_step(*step);
      next_step = step->number + 1;
    } else if (prints && kernels.only.empty() && steps.contains(next_step)) {
      print(stdout, printable(describe(event, state)) + '\n');
    }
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

int dump(const DumpArguments& arguments) {
  const Destination destination(arguments.json);
  const trace::Reader reader(arguments.trace);
  if (arguments.ptx && arguments.module == 0 && arguments.kernels.empty())
    fail("--ptx requires --module or --kernel");
  if (arguments.module != 0 || arguments.ptx) {
    dump_code(reader, arguments);
    return exit_pass;
  }
  if (!arguments.output.empty()) fail("--output requires --module or --ptx");
  if (!arguments.kernels.empty()) tools::require_kernels(reader, take_census(reader), arguments.kernels);
  report::DumpJson json;
  std::string problem;
  try {
    if (arguments.calls) {
      dump_calls(reader);
    } else {
      dump_events(reader, arguments, arguments.json.empty() ? nullptr : &json);
    }
  } catch (const Error& error) {
    problem = fmt::format("the rest cannot be read: {}", error.what());
    say(problem);
  }
  if (!reader.ending().complete) {
    problem = "the trace is incomplete: " + reader.ending().reason;
    say(problem);
  }
  destination.write("", json.text(arguments.trace, problem));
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

Command dump_command() {
  Command command{"dump", "List a trace's events or calls, or write out a module or a kernel",
                  "lockstep dump run.lockstep --kernel blur --ptx -o blur.ptx"};
  DumpArguments& arguments = command.runs(dump);
  add_trace(command, arguments.trace);
  command.range("--steps", arguments.steps, "Only these steps, and what leads to each");
  add_kernel_filter(command, arguments.kernels, "Show");
  command.flag("--calls", arguments.calls, "The call log instead")
      .excludes("--steps")
      .excludes("--kernel")
      .excludes("--skip-kernel")
      .excludes("--json");
  command.count("--module", arguments.module, UINT32_MAX, "Write out this module's image instead")
      .excludes("--steps")
      .excludes("--calls")
      .excludes("--json");
  command
      .flag("--ptx", arguments.ptx,
            "Write out the PTX of that module, or of those kernels and what they need")
      .excludes("--steps")
      .excludes("--calls")
      .excludes("--json");
  command.text("-o,--output", arguments.output, "FILE",
               "Where to write it (default for PTX: standard output)");
  add_json(command, arguments.json);
  return command;
}

}  // namespace lockstep::cli
