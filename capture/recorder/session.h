#pragma once

#include "base/os/process_watch.h"
#include "capture/recorder/receiver.h"
#include "capture/recorder/trace_names.h"

namespace lockstep::capture {

/// What all processes of a run are recorded with.
struct Setup {
  const Options& options;
  std::filesystem::path driver;
  TraceNames names;
  bool frame_end_matched = false;
  bool kernel_matched = false;
};

/// The recording of one process: its Channel, and the trace that it is written to. Once it is made, no
/// failure is thrown: the process runs on, and the trace keeps what it has and is incomplete.
class Session {
 public:
  /// How the process came to make no more calls.
  struct End {
    enum class Kind : uint8_t { exited, replaced_by_exec, still_running };
    Kind kind = Kind::exited;
    std::optional<ExitStatus> status;
  };

  Session(Setup& setup, const trace::Header& header);

  /// Gives the session to a process, and returns the name of the Channel.
  std::string assign(std::unique_ptr<ProcessWatch> process, uint64_t program);
  const ProcessWatch& process() const { return *process_; }
  /// The program_id() of the process.
  uint64_t program() const { return program_; }

  /// Takes what has arrived, and says whether there was anything.
  bool receive();
  /// Call when idle. Touches a little more of the rings' memory, so that the process takes fewer page faults.
  void prepare_rings();
  /// The process has run for another `time`. Kills it if a step hangs where the interposer cannot give up.
  void watch(std::chrono::nanoseconds time);
  void finish(const End& end);

  bool is_finished() const { return !live_; }
  bool has_steps() const { return has_steps_; }
  /// After finish(): whether the process did nothing that a trace is needed for, and nothing was lost.
  bool is_idle() const { return is_idle_; }
  /// Call after finish(). Unless it is called, a trace without steps is removed.
  Trace keep();

 private:
  struct Live {
    Live(const Setup& setup, const std::filesystem::path& draft, const trace::Header& header);

    SharedMemory memory = SharedMemory::create(sizeof(Channel));
    Channel& channel = *new (memory.data()) Channel;
    trace::Writer writer;
    Receiver receiver;
  };

  template <class Work>
  void unless_failed(const Work& work);
  void place();
  void warn(const std::string& text) const;
  std::string suspect() const;
  std::string describe_stall() const;
  /// The calls in flight, to end a sentence with.
  std::string during() const;
  /// Empty if the recording is complete.
  std::string why_incomplete(const End& end) const;
  bool has_work_in_flight() const;

  Setup& setup_;
  const Draft file_;
  std::unique_ptr<Live> live_;
  std::unique_ptr<ProcessWatch> process_;
  uint64_t program_ = 0;
  Trace trace_;
  std::string failure_;
  std::string stall_;
  size_t prepared_bytes_ = 0;
  bool has_steps_ = false;
  bool is_idle_ = false;
  bool was_killed_ = false;

  /// The watched step and the messages read, and for how long neither has changed.
  std::pair<uint64_t, uint64_t> progress_;
  std::chrono::nanoseconds silence_{};
};

}  // namespace lockstep::capture
