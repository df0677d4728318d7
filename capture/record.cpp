#include "capture/record.h"
#include "base/partial_file.h"

#include <algorithm>
#include <cstring>
#include <ctime>

#include "base/child_process.h"
#include "base/file.h"
#include "base/shared_library.h"
#include "capture/receiver.h"
#include "cuda/calls.h"

namespace lockstep::capture {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr const char* library_name = "libcuda.so.1";
constexpr const char* nvtx_variable = "NVTX_INJECTION64_PATH";

fs::path find_interposer() {
  fs::path folder = support_folder() / "interposer";
  if (!fs::exists(folder / library_name))
    fail<Unavailable>("{} is missing", (folder / library_name).string());
  if (folder.string().find_first_of(":;") != std::string::npos) {
    fail("{} cannot be put on the library path: its name holds a separator", folder.string());
  }
  return folder;
}

/// The interposer has the real driver's name, so it is given that driver's full path.
fs::path find_driver(const std::string& choice, const fs::path& interposer) {
  std::string name = library_name;
  if (choice == "cpu") {
    name = support_folder() / "cpu" / library_name;
  } else if (!choice.empty()) {
    name = fs::absolute(fs::is_directory(choice) ? fs::path(choice) / library_name : fs::path(choice));
  }
  try {
    const SharedLibrary library(name);
    fs::path path = fs::canonical(library.path());
    if (library.find("cuInit") == nullptr) fail("{} has no cuInit", path.string());
    if (fs::equivalent(path, interposer / library_name)) fail("{} is Lockstep's interposer", path.string());
    return path;
  } catch (const Error& error) {
    fail<Unavailable>("no CUDA driver: {}", error.what());
  }
}

trace::Header make_header(const Options& options) {
  std::vector<std::string> environment = current_environment();
  std::erase_if(environment, [](const std::string& variable) {
    return std::ranges::none_of(std::array{"CUDA_", "HIP_", "ZLUDA_", "D4R_"},
                                [&](const char* prefix) { return variable.starts_with(prefix); });
  });
  std::ranges::sort(environment);
  return {LOCKSTEP_VERSION, std::time(nullptr), options.command,   environment,
          options.goldens,  options.frames,     options.frame_end, options.kernel};
}

std::vector<std::string> program_environment(const fs::path& interposer, const fs::path& driver,
                                             const std::string& channel) {
  std::vector<std::string> environment = current_environment();
  const auto set = [&](const std::string& name, const std::string& value) {
    std::erase_if(environment, [&](const std::string& variable) { return variable.starts_with(name + "="); });
    environment.push_back(name + "=" + value);
  };
  const char* path = std::getenv("LD_LIBRARY_PATH");
  set("LD_LIBRARY_PATH",
      interposer.string() + (path != nullptr && *path != '\0' ? std::string(":") + path : ""));
  // NVTX takes one tool, and the user's own comes first.
  if (std::getenv(nvtx_variable) == nullptr) set(nvtx_variable, interposer / library_name);
  set(driver_variable, driver);
  set(channel_variable, channel);
  return environment;
}

/// The Channel, open for as long as this object lives.
class OpenChannel {
 public:
  explicit OpenChannel(const Options& options)
      : channel_(new (memory_.data()) Channel, std::destroy_at<Channel>) {
    Bytes settings;
    encode(Settings{options.goldens, options.frames, options.frame_end, options.kernel, options.tag_handles},
           settings);
    channel_->settings.write(settings);
  }

  Channel& get() const { return *channel_; }
  std::string name() const { return memory_.name(); }

 private:
  SharedMemory memory_ = SharedMemory::create(sizeof(Channel));
  std::unique_ptr<Channel, void (*)(Channel*)> channel_;
};

void receive_until_exit(Channel& channel, Receiver& receiver, trace::Writer& writer, ChildProcess& program) {
  // Flushing at every pause would cut the trace into chunks too small to compress.
  constexpr auto flush_interval = 200ms;
  auto flushed = std::chrono::steady_clock::now();
  while (!program.poll()) {
    if (channel.second_process) receiver.warn("a second process uses CUDA; only the first is recorded");
    if (receiver.receive()) continue;
    if (const auto now = std::chrono::steady_clock::now(); now - flushed > flush_interval) {
      writer.flush();
      flushed = now;
    }
    channel.doorbell.wait(2ms);
  }
  channel.closed = true;
  receiver.receive_remains();
  if (channel.second_process) receiver.warn("a second process uses CUDA; only the first is recorded");
}

/// Empty if the recording is complete.
std::string why_incomplete(const Channel& channel, const Receiver& receiver, const ChildProcess& program,
                           const ExitStatus& status) {
  if (!receiver.stop_reason().empty()) return receiver.stop_reason();
  if (status.signal != 0) {
    return fmt::format("the program was killed by signal {} ({})", status.signal, ::strsignal(status.signal));
  }
  if (channel.second_process) return "a second process used CUDA, and was not recorded";
  if (channel.owner != program.id() && !channel.owner_exited) {
    return "the process that used CUDA was killed, or is still running";
  }
  for (const CallId id : receiver.calls_in_flight()) {
    if (id >= std::size(cuda::calls) || cuda::calls[id].effect != cuda::Effect::none) {
      return fmt::format("the program exited during {}", receiver.call_name(id));
    }
  }
  return channel.holding_events ? "the program exited before an asynchronous copy had finished" : "";
}

void warn_of_idle_filters(const Options& options, const Channel& channel, Receiver& receiver,
                          uint64_t steps) {
  if (!options.frame_end.empty() && !channel.frame_end_matched) {
    const char* what = options.frame_end.starts_with(nvtx_prefix) ? "NVTX range or mark" : "launch";
    receiver.warn(fmt::format("no {} matched --frame-end '{}'", what, options.frame_end));
  }
  if (!options.kernel.empty() && !channel.kernel_matched) {
    receiver.warn(fmt::format("no launch matched --kernel '{}'", options.kernel));
  }
  if (options.frames != Range{} && steps == 0) {
    receiver.warn(fmt::format("no step was recorded in frames {}", to_string(options.frames)));
  }
}

}  // namespace

Outcome record(const Options& options) {
  if (options.frames != Range{} && options.frame_end.empty()) {
    fail("--frames needs --frame-end, which says where a frame ends");
  }
  const fs::path interposer = find_interposer();
  const fs::path driver = find_driver(options.driver, interposer);
  const PartialFile file(options.output);
  trace::Writer writer(file.path(), make_header(options));
  const OpenChannel open_channel(options);
  Channel& channel = open_channel.get();
  Receiver receiver(channel, writer, options, driver);
  ChildProcess program(options.command, program_environment(interposer, driver, open_channel.name()));

  Outcome outcome;
  trace::Ending& ending = outcome.ending;
  try {
    receive_until_exit(channel, receiver, writer, program);
    const ExitStatus status = program.wait();
    ending.exit_code = status.code;
    if (channel.owner == 0) {
      ending.reason = "the program made no CUDA call";
      return outcome;
    }
    ending.reason = why_incomplete(channel, receiver, program, status);
    ending.complete = ending.reason.empty();
    for (const CallId id : receiver.calls_in_flight())
      ending.calls_in_flight.push_back(receiver.call_name(id));
    warn_of_idle_filters(options, channel, receiver, writer.totals().steps);
    writer.finish(ending);
    file.publish();
    outcome.written = true;
    outcome.device = receiver.device();
    outcome.totals = writer.totals();
  } catch (const std::exception& error) {
    channel.closed = true;
    ending = {.reason = fmt::format("the recording failed: {}", error.what())};
    if (!program.poll()) receiver.warn(ending.reason + "; the program runs on");
    ending.exit_code = program.wait().code;
  }
  return outcome;
}

}  // namespace lockstep::capture
