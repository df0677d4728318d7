#include "capture/recorder/session.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "base/joined.h"
#include "base/names.h"
#include "cuda/calls.h"
#include "trace/reader.h"

namespace lockstep::capture {

using namespace std::chrono_literals;

Session::Live::Live(const Setup& setup, const std::filesystem::path& draft, const trace::Header& header)
    : writer(draft, header), receiver(channel, writer, setup.options, setup.driver) {
  const Options& options = setup.options;
  Bytes settings;
  encode(Settings{options.goldens, options.frames, options.frame_end, options.kernels, options.tag_handles,
                  options.time_limit, options.sweep},
         settings);
  channel.settings.write(settings);
}

Session::Session(Setup& setup, const trace::Header& header)
    : setup_(setup), file_(setup.names.name(1)), live_(std::make_unique<Live>(setup, file_.path(), header)) {}

std::string Session::assign(std::unique_ptr<ProcessWatch> process, uint64_t program) {
  process_ = std::move(process);
  program_ = program;
  trace_.process = process_->id();
  trace_.command = process_->command();
  return live_->memory.name();
}

void Session::warn(const std::string& text) const {
  live_->receiver.warn(text);
}

template <class Work>
void Session::unless_failed(const Work& work) {
  if (!failure_.empty()) return;
  try {
    work();
  } catch (const std::exception& error) {
    live_->channel.closed = true;
    failure_ = fmt::format("the recording failed: {}", error.what());
    // The writer knows the file by its first name.
    const std::string first_name = file_.path();
    if (const size_t at = failure_.find(first_name); at != std::string::npos)
      failure_.replace(at, first_name.size(), "the trace");
  }
}

void Session::place() {
  if (!trace_.path.empty()) return;
  TraceNames::Place place = setup_.names.claim(file_);
  trace_.path = std::move(place.path);
  trace_.name = std::move(place.name);
}

bool Session::receive() {
  if (is_finished() || !failure_.empty()) return false;
  bool received = false;
  unless_failed([&] {
    received = live_->receiver.receive();
    has_steps_ = live_->writer.totals().steps != 0 || live_->receiver.holds_steps();
    if (has_steps_ || live_->channel.holding_events) place();
  });
  if (!failure_.empty()) warn(failure_ + "; the program runs on");
  return received;
}

void Session::prepare_rings() {
  // A GPU's driver takes long enough to start for all of this. The cpu driver needs the cores itself.
  if (is_finished() || setup_.options.driver == "cpu") return;
  constexpr size_t piece = 2 << 20;
  const Channel& channel = live_->channel;
  size_t offset = prepared_bytes_;
  for (const auto& [ring, size] : {std::pair<const void*, size_t>{channel.calls, sizeof channel.calls},
                                   {channel.messages, sizeof channel.messages},
                                   {channel.pages, sizeof channel.pages}}) {
    if (offset < size) {
      const size_t count = std::min(piece, size - offset);
      commit_pages(static_cast<const uint8_t*>(ring) + offset, count);
      prepared_bytes_ += count;
      return;
    }
    offset -= size;
  }
}

std::string Session::suspect() const {
  const auto& stored = live_->channel.last_kernel;
  const std::string kernel(stored, std::ranges::find(stored, '\0'));
  return kernel.empty() ? "the device's work" : fmt::format("kernel {}, or work near it,", demangle(kernel));
}

std::string Session::describe_stall() const {
  const Options& options = setup_.options;
  const char* remedy = "no option avoids that wait";
  if (live_->receiver.device().origin == trace::Origin::cpu && was_killed_) {
    remedy = "record on a GPU with --goldens readbacks: the cpu driver runs one kernel at a time";
  } else if (live_->channel.shares_memory) {
    remedy =
        "leave it out with --kernel or --frames: it may share memory with the host, and so is waited "
        "for even with --goldens readbacks";
  } else if (options.goldens != trace::Goldens::readbacks) {
    remedy = "use --goldens readbacks";
  } else if (!options.kernels.empty() || options.frames != Range{}) {
    remedy =
        "record without --kernel, --skip-kernel and --frames, which wait for the steps that they leave out";
  }
  return fmt::format(
      "{} did not finish in {:g} s. If it is only slow, raise --time-limit. If it waits for a later step or "
      "for the host, {}",
      suspect(), std::chrono::duration<double>(options.time_limit).count(), remedy);
}

void Session::watch(std::chrono::nanoseconds time) {
  Channel& channel = live_->channel;
  if (channel.stalled && stall_.empty()) {
    stall_ = describe_stall();
    warn("the recording stops, and the program runs on: " + stall_);
  }
  const std::pair<uint64_t, uint64_t> progress{channel.watched_step, channel.message_bytes_read};
  if (progress.first == 0 || was_killed_ || !failure_.empty() || progress != progress_ ||
      live_->receiver.awaits_disk()) {
    progress_ = progress;
    silence_ = {};
    return;
  }
  constexpr auto patience = 10s;
  const std::chrono::milliseconds limit = setup_.options.time_limit;
  silence_ += time;
  if (silence_ > patience && limit > 2 * patience)
    warn(fmt::format("{} has run for {} s; waiting until --time-limit", suspect(), patience.count()));
  // The interposer gets the time to give up by itself, which lets the program run on.
  if (silence_ < limit + std::clamp<std::chrono::milliseconds>(limit, 2s, patience)) return;
  was_killed_ = true;
  stall_ = describe_stall();
  warn(fmt::format("killing process {}, which hangs inside the driver", process_->id()));
  process_->kill();
}

bool Session::has_work_in_flight() const {
  return std::ranges::any_of(live_->receiver.calls_in_flight(), [](CallId id) {
    return id >= std::size(cuda::calls) || cuda::calls[id].effect != cuda::Effect::none;
  });
}

std::string Session::during() const {
  std::set<std::string> names;
  for (const CallId id : live_->receiver.calls_in_flight()) names.insert(live_->receiver.call_name(id));
  return names.empty() ? "" : " during " + joined(names, " and ");
}

std::string Session::why_incomplete(const End& end) const {
  const Channel& channel = live_->channel;
  if (!stall_.empty()) return stall_;
  if (channel.stalled) return describe_stall();
  if (!live_->receiver.stop_reason().empty()) return live_->receiver.stop_reason();
  if (end.kind == End::Kind::still_running) return "the process was still running when the recording ended";
  if (end.status && end.status->signal != 0) {
    const int signal = end.status->signal;
    return fmt::format("the program was killed by signal {} ({}){}", signal, signal_name(signal), during());
  }
  const bool is_orderly = channel.exit == Exit::orderly || end.kind == End::Kind::replaced_by_exec;
  if (!end.status && !is_orderly && channel.exit == Exit::none)
    return "the process was killed, or left through _exit or exec: this system does not tell which";
  // An orderly exit cuts other threads short. Nothing has seen what their calls did, so nothing is missing.
  if (channel.exit == Exit::inside_call || (!is_orderly && has_work_in_flight()))
    return "the program exited" + during();
  return channel.holding_events ? "the program exited before an asynchronous copy had finished" : "";
}

void Session::finish(const End& end) {
  Channel& channel = live_->channel;
  Receiver& receiver = live_->receiver;
  channel.closed = true;
  unless_failed([&] { receiver.receive_remains(); });
  std::error_code missing;
  if (receiver.export_table_refused() && equivalent(setup_.driver, cpu_driver_library(), missing)) {
    warn(
        "the program uses the CUDA runtime API, which cannot start on the CPU driver: with no GPU, only "
        "driver-API programs can be recorded. Record this one on an NVIDIA GPU, without --driver");
  }
  setup_.frame_end_matched |= channel.frame_end_matched;
  setup_.kernel_matched |= channel.kernel_matched;

  trace::Ending& ending = trace_.ending;
  ending.exit_code = end.status ? end.status->code : channel.exit_code.load();
  ending.reason = why_incomplete(end);
  ending.complete = ending.reason.empty();
  for (const CallId id : receiver.calls_in_flight()) ending.calls_in_flight.push_back(receiver.call_name(id));
  trace_.device = receiver.device();
  trace_.totals = live_->writer.totals();
  has_steps_ = trace_.totals.steps != 0;
  unless_failed([&] {
    if (has_steps_) place();
    live_->writer.finish(ending);
  });
  is_idle_ = trace_.path.empty() && failure_.empty() && trace_.totals.unmodelled.empty() &&
             receiver.stop_reason().empty() && !channel.stalled && !channel.holding_events &&
             (ending.complete || !has_work_in_flight()) && end.kind != End::Kind::still_running;
  live_.reset();
  if (failure_.empty()) return;
  ending.complete = false;
  ending.reason = failure_;
}

Trace Session::keep() {
  place();
  // Not all that was given to the writer has reached the file.
  if (!failure_.empty()) trace_.totals = trace::Reader(trace_.path).totals();
  return trace_;
}

}  // namespace lockstep::capture
