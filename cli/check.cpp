#include "base/error.h"
#include "cli/commands.h"
#include "report/port_check.h"

namespace lockstep::cli {
namespace {

struct CheckArguments {
  std::string trace;
  std::string json;
  replay::Options options;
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

int check(const CheckArguments& arguments) {
  const Destination destination(arguments.json);
  const trace::CheckResult result = check_file(arguments.trace);
  if (result.health != trace::Health::sound) {
    destination.write("", report::to_json(result));
    say(result.problem);
    return result.health == trace::Health::damaged ? exit_bad_input : exit_incomplete;
  }
  if (arguments.options.native.empty()) {
    destination.write(arguments.trace + " is sound\n", report::to_json(result));
    return exit_pass;
  }
  const tools::PortCheck ports = tools::check_ports(trace::Reader(arguments.trace), arguments.options);
  destination.write(report::to_text(ports, style_for(stdout)), report::to_json(ports));
  return exit_code(ports.verdict());
}

}  // namespace

Command check_command() {
  Command command{"check", "Say whether a trace is sound, and whether its ports compile and fit",
                  "lockstep check run.lockstep --native my-kernels --native-target gfx1201"};
  CheckArguments& arguments = command.runs(check);
  replay::Options& options = arguments.options;
  add_trace(command, arguments.trace);
  command.input("--native", options.native, "DIR", "Compile these ports, and hold them against the trace");
  command
      .text("--native-target", options.native_target, "NAME",
            "For this GPU, as in gfx1201 (default: the device's)")
      .needs("--native");
  command.flag("--native-fp8", options.native_fp8, "As for replay").needs("--native");
  command.flag("--native-accuracy", options.native_accuracy, "As for replay").needs("--native");
  command.input("--library", options.library, "PATH", "The HIP runtime, whose compiler is then used")
      .needs("--native");
  add_json(command, arguments.json);
  return command;
}

}  // namespace lockstep::cli
