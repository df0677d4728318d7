#include "capture/recorder/record.h"

#include <algorithm>
#include <ctime>
#include <set>

#include "base/file.h"
#include "base/names.h"
#include "base/os/library_names.h"
#include "base/output/output_file.h"
#include "base/wait_clock.h"
#include "capture/auditor/interposition.h"
#include "capture/recorder/session.h"
#include "trace/seek.h"

namespace lockstep::capture {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

trace::Header make_header(const Options& options) {
  std::vector<std::string> environment = current_environment();
  std::erase_if(environment, [](const std::string& variable) {
    return std::ranges::none_of(std::array{"CUDA_", "HIP_", "ZLUDA_", "D4R_"},
                                [&](const char* prefix) { return variable.starts_with(prefix); });
  });
  std::ranges::sort(environment);
  return {.recorder = LOCKSTEP_VERSION,
          .started = std::time(nullptr),
          .command = options.command,
          .environment = environment,
          .goldens = options.goldens,
          .frames = options.frames,
          .frame_end = options.frame_end,
          .kernel = to_string(options.kernels),
          .sweep = options.sweep};
}

/// Where the first trace belongs. Throws an Error if it could not go there. What is there is never replaced.
fs::path checked_output(const fs::path& output) {
  OutputFile file(output, OutputKind::update());
  file.draft();
  return fs::is_symlink(output) ? file.target() : output;
}

/// Serves every process of one run, on one thread.
class Recorder {
 public:
  Recorder(const Options& options, fs::path driver)
      : options_(options),
        setup_{options, std::move(driver), TraceNames(checked_output(options.output))},
        spare_(new Session(setup_, header_)) {}
  Recorder(const Recorder&) = delete;
  ~Recorder() {
    lobby_.closed = true;
    std::destroy_at(&lobby_);
  }

  std::string lobby_name() const { return memory_.name(); }

  Outcome run(ChildProcess& program) {
    constexpr auto look_interval = 20ms;
    WaitClock clock;
    Clock::duration looked{};
    std::optional<ExitStatus> status;
    for (;;) {
      // In this order, a process gets its name before any that it starts afterwards.
      admit();
      bool is_busy = false;
      for (const auto& session : sessions_) is_busy |= session->receive();

      status = program.poll();
      const std::map<int, ExitStatus> ended = program.take_ended();
      if (const auto now = clock.spent(); !ended.empty() || now - looked > look_interval) {
        const auto time = now - std::exchange(looked, now);
        look_at_processes(ended, time);
        if (status && !waits_for_descendants(program, time)) break;
      }
      if (!is_busy) std::ranges::for_each(sessions_, &Session::prepare_rings);
      // Even when busy: reading close behind a program takes cache lines from it. It rings if it must wait.
      lobby_.doorbell.wait(2ms);
    }
    lobby_.closed = true;
    program.poll();
    look_at_processes(program.take_ended(), {});
    for (const auto& session : sessions_) {
      if (session->is_finished()) continue;
      session->finish(
          {is_running(*session) ? Session::End::Kind::still_running : Session::End::Kind::exited});
    }
    outcome_.exit_code = status->code;
    collect();
    return std::move(outcome_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Request = Lobby::Request;

  void warn(const std::string& text) {
    if (options_.warn && warned_.insert(text).second) options_.warn(text);
  }

  static bool is_running(const Session& session) {
    return !session.is_finished() && session.process().state() < ProcessWatch::State::ended;
  }

  void admit() {
    for (Request& request : lobby_.requests) {
      if (request.state != Request::State::asked) continue;
      std::ranges::fill(request.channel, '\0');
      try {
        open_session(request).copy(request.channel, sizeof request.channel - 1);
      } catch (const std::exception& error) {
        outcome_.losses.push_back(
            fmt::format("process {} was not recorded: {}", request.process, error.what()));
      }
      request.state = Request::State::answered;
    }
  }

  std::string open_session(const Request& request) {
    for (const auto& session : sessions_) {
      if (session->process().id() == request.process && session->program() != request.program &&
          is_running(*session)) {
        session->finish({Session::End::Kind::replaced_by_exec});
      }
    }
    auto process = std::make_unique<ProcessWatch>(request.process);
    if (!spare_) {
      trace::Header header = header_;
      header.command = process->command();
      spare_ = std::make_unique<Session>(setup_, header);
    }
    return sessions_.emplace_back(std::move(spare_))->assign(std::move(process), request.program);
  }

  void look_at_processes(const std::map<int, ExitStatus>& ended, Clock::duration time) {
    for (const auto& session : sessions_) {
      if (session->is_finished()) continue;
      const ProcessWatch& process = session->process();
      const ProcessWatch::State state = process.state();
      if (state == ProcessWatch::State::running) session->watch(time);
      if (state != ProcessWatch::State::gone) continue;
      const auto reaped = ended.find(process.id());
      session->finish({.status = reaped != ended.end() ? reaped->second : process.status()});
    }
  }

  /// After the program's end. A process with steps is followed to its own. Any other may be about to start
  /// CUDA, or be a daemon that never ends.
  bool waits_for_descendants(const ChildProcess& program, Clock::duration time) {
    // One that ends during the search leaves its children to this process behind the search's back.
    std::vector<int> orphans = program.orphans();
    if (orphans.empty()) orphans = program.orphans();
    const bool any_running = std::ranges::any_of(sessions_, [](const auto& s) { return is_running(*s); });
    if (orphans.empty() && !any_running) return false;

    if (ChildProcess::was_interrupted()) return (since_interrupt_ += time) < 2s;
    lingered_ += time;
    since_end_ += time;
    for (const auto& session : sessions_) {
      if (!session->has_steps() || !is_running(*session)) continue;
      lingered_ = {};
      if (since_end_ > 1s) warn(fmt::format("waiting for process {}; Ctrl-C stops", session->process().id()));
    }
    if (lingered_ < options_.linger) return true;
    for (const int id : orphans) {
      warn(fmt::format(
          "process {} outlives the program; what it does from now on is not recorded (see --linger)", id));
    }
    return false;
  }

  void report_other_drivers() {
    const auto path_of = [](const ReportedLibrary& library) {
      return std::string(library.path, std::ranges::find(library.path, '\0'));
    };
    if (lobby_.audit.replaced.is_set != 0) {
      warn(fmt::format("the program would have loaded {}; --driver replaced that with {}",
                       path_of(lobby_.audit.replaced), setup_.driver.string()));
    }
    if (lobby_.audit.unrecorded.is_set == 0) return;
    const std::string path = path_of(lobby_.audit.unrecorded);
    std::error_code missing;
    const std::string remedy =
        fs::equivalent(path, setup_.driver, missing)
            ? fmt::format("The interposer could not be put before it: have the program ask for {}",
                          library_names::cuda_driver)
            : fmt::format("It is not the driver being recorded on, {}: name it with --driver",
                          setup_.driver.string());
    outcome_.losses.push_back(
        fmt::format("the program loaded the driver {}, whose calls were not recorded. {}", path, remedy));
  }

  void collect() {
    report_other_drivers();
    if (lobby_.missed != 0)
      outcome_.losses.push_back(fmt::format("process {} could not reach the recorder", lobby_.missed.load()));
    const bool all_idle = std::ranges::all_of(sessions_, &Session::is_idle);
    uint64_t steps = 0;
    for (const auto& session : sessions_) {
      if (session->is_idle() && !(all_idle && session == sessions_.front())) {
        warn(fmt::format("process {} made no step to record, and gets no trace", session->process().id()));
        continue;
      }
      try {
        steps += outcome_.traces.emplace_back(session->keep()).totals.steps;
      } catch (const std::exception& error) {
        outcome_.losses.push_back(
            fmt::format("the trace of process {} is lost: {}", session->process().id(), error.what()));
      }
    }
    // By length first, so that process10 follows process9.
    std::ranges::sort(outcome_.traces, {},
                      [](const Trace& trace) { return std::pair(trace.name.native().size(), trace.name); });
    if (outcome_.traces.empty()) return;
    warn_of_idle_filters(steps);
    for (unsigned next = setup_.names.claimed() + 1; fs::exists(setup_.names.name(next)); ++next)
      warn(fmt::format("{} is from an earlier recording", setup_.names.name(next).string()));
  }

  void warn_of_idle_patterns() {
    std::vector<std::string> idle = options_.kernels.only;
    for (const Trace& recorded : outcome_.traces) {
      try {
        for (const trace::KernelCount& row : trace::take_census(trace::Reader(recorded.path)).kernels)
          std::erase_if(idle,
                        [&](const std::string& pattern) { return kernel_matches(pattern, row.kernel.name); });
      } catch (const Error&) {
        return;  // The program may have removed its trace.
      }
    }
    for (const std::string& pattern : idle)
      warn(fmt::format("no recorded launch matched --kernel '{}'", pattern));
  }

  void warn_of_idle_filters(uint64_t steps) {
    if (!options_.frame_end.empty() && !setup_.frame_end_matched) {
      const char* what = options_.frame_end.starts_with(nvtx_prefix) ? "NVTX range or mark" : "launch";
      warn(fmt::format("no {} matched --frame-end '{}'", what, options_.frame_end));
    }
    const KernelFilter& kernels = options_.kernels;
    if (!kernels.empty() && !setup_.kernel_matched) {
      warn(fmt::format("no launch matched --kernel '{}'", to_string(kernels)));
    } else if (kernels.only.size() > 1) {
      warn_of_idle_patterns();
    }
    if (options_.frames != Range{} && steps == 0)
      warn(fmt::format("no step was recorded in frames {}", to_string(options_.frames)));
  }

  const Options& options_;
  const trace::Header header_ = make_header(options_);
  Setup setup_;
  /// For the first process. It is made beforehand, so that a bad output is refused before the program runs.
  std::unique_ptr<Session> spare_;
  std::vector<std::unique_ptr<Session>> sessions_;
  SharedMemory memory_ = SharedMemory::create(sizeof(Lobby));
  Lobby& lobby_ = *new (memory_.data()) Lobby;
  Outcome outcome_;
  std::set<std::string> warned_;
  Clock::duration since_end_{};
  Clock::duration since_interrupt_{};
  Clock::duration lingered_{};
};

}  // namespace

fs::path cpu_driver_library() {
  return support_folder() / "cpu" / library_names::cuda_driver;
}

Outcome record(const Options& options) {
  if (options.frames != Range{} && options.frame_end.empty()) {
    fail("--frames needs --frame-end, which says where a frame ends");
  }
  if (options.sweep == trace::Sweep::reachable && options.goldens == trace::Goldens::readbacks) {
    fail("--sweep reachable needs --goldens steps or hashes: with readbacks no memory is swept");
  }
  survive_file_size_limit();
  const Interposition interposition(options.driver);
  Recorder recorder(options, interposition.driver());
  ChildProcess program(options.command, interposition.environment(recorder.lobby_name()),
                       ChildProcess::Orphans::adopted);
  return recorder.run(program);
}

}  // namespace lockstep::capture
