#include "base/os/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/os/process_watch.h"
#include "base/os/this_process.h"
#include "base/wait_clock.h"

namespace lockstep {
namespace {

/// A worker's command line. The parent is a process id; the channel, the backlog's ends and the file are
/// descriptors.
enum Word : uint8_t {
  program_word,
  marker_word,
  task_word,
  parent_word,
  channel_word,
  writer_word,
  reader_word,
  file_word,
  path_word,
  word_count
};
constexpr const char* marker = "--lockstep-worker";

/// How many words main() was given.
size_t own_words = 0;

/// Each message, and the job, follows its size.
Bytes framed(ByteView message) {
  Bytes frame(sizeof(uint64_t) + message.size());
  store(frame.data(), uint64_t{message.size()});
  std::ranges::copy(message, frame.begin() + sizeof(uint64_t));
  return frame;
}

/// The worker's ::read() or ::write(). If either fails, the parent has gone.
void transfer_all(auto transfer, int channel, auto bytes) {
  while (!bytes.empty()) {
    const ssize_t count = transfer(channel, bytes.data(), bytes.size());
    if (count == 0 || (count < 0 && errno != EINTR)) ::_exit(1);
    bytes = bytes.subspan(std::max<ssize_t>(count, 0));
  }
}

/// Programs that the worker runs must not get it in turn. It also moves off the standard descriptors, which
/// it may have if one of those was closed.
int inherited(const char* word) {
  const int given = std::stoi(word);
  const int descriptor = ::fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  ::close(given);
  return descriptor;
}

}  // namespace

class Worker::Process {
 public:
  Outcome read_exactly(MutableByteView into, WaitClock& clock, std::chrono::milliseconds limit);

  pid_t id = -1;
  int channel = -1;
  /// receive() sends the job, so that its time limit also covers a worker that never reads it.
  Bytes job;
  size_t sent = 0;
};

void Worker::serve(int argc, char** argv) {
  program_name_ = argc > 0 ? argv[program_word] : "";
  own_words = argc;
  if (argc != word_count || std::strcmp(argv[marker_word], marker) != 0) return;
  const Task* task = find_task(argv[task_word]);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A parent that died before that call has sent no signal.
  if (task == nullptr || std::to_string(::getppid()) != argv[parent_word]) ::_exit(1);
  // `top` would call it "exe".
  ::prctl(PR_SET_NAME, std::filesystem::path(program_name_).filename().c_str());

  const int channel = inherited(argv[channel_word]);
  Input input{.send = [channel](ByteView message) {
    // A short message needs no memory, since it may say that there is none.
    std::array<uint8_t, 4096> frame;  // NOLINT(*-member-init)
    store(frame.data(), uint64_t{message.size()});
    const size_t head = std::min(message.size(), frame.size() - sizeof(uint64_t));
    std::copy_n(message.begin(), head, &frame[sizeof(uint64_t)]);
    transfer_all(::write, channel, ByteView(frame).first(sizeof(uint64_t) + head));
    transfer_all(::write, channel, message.subspan(head));
  }};
  Backlog::adopt({File(inherited(argv[writer_word]), {}), File(inherited(argv[reader_word]), {})});
  if (*argv[file_word] != '\0') input.file.emplace(File(inherited(argv[file_word]), argv[path_word]));
  // A kernel's printf must not land in a report on standard output.
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  std::array<uint8_t, sizeof(uint64_t)> size{};
  transfer_all(::read, channel, MutableByteView(size));
  input.job.resize(load<uint64_t>(size.data()));
  transfer_all(::read, channel, MutableByteView(input.job));
  task->run_(input);
  ::_exit(0);  // A driver's exit handlers may hang or crash after a fault.
}

Worker::Worker(const Task& task, ByteView job, const File* file) : process_(std::make_unique<Process>()) {
  process_->job = framed(job);
  if (program_name_ == nullptr) fail("cannot start a worker process: main() has not called Worker::serve()");
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot start a worker process: {}", std::strerror(errno));
  std::array<std::string, word_count> words{program_name_, marker, task.name_, std::to_string(::getpid())};
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  // Duplicating a descriptor onto itself keeps it open in the new program.
  const auto hand_down = [&](int descriptor) {
    ::posix_spawn_file_actions_adddup2(&actions, descriptor, descriptor);
    return std::to_string(descriptor);
  };
  words[channel_word] = hand_down(ends[1]);
  words[writer_word] = hand_down(static_cast<int>(backlog_.writer.handle_));
  words[reader_word] = hand_down(static_cast<int>(backlog_.reader.handle_));
  if (file != nullptr) {
    words[file_word] = hand_down(static_cast<int>(file->handle_));
    words[path_word] = file->path().string();
  }
  // One of those may have that number, if this process has no standard error.
  if (!may_print_ && words[channel_word] != "2" && words[file_word] != "2")
    ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  // Started as `ld.so OPTIONS PROGRAM`, this process is the loader, which needs those words again.
  std::vector<std::string> command =
      ::getauxval(AT_BASE) == 0 ? ProcessWatch(process_id()).command() : std::vector<std::string>();
  command.resize(command.size() > own_words ? command.size() - own_words + 1 : 0);
  command.insert(command.end(), words.begin() + (command.empty() ? 0 : 1), words.end());
  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });
  // Unlike the program's path, this still names the running build after an upgrade has replaced it.
  pid_t process = 0;
  const int error = ::posix_spawn(&process, "/proc/self/exe", &actions, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  if (error != 0) {
    ::close(ends[0]);
    fail("cannot start a worker process: {}", std::strerror(error));
  }
  process_->id = process;
  process_->channel = ends[0];
}

Worker::~Worker() {
  stop();
  ::close(process_->channel);
}

Worker::Outcome Worker::receive(Bytes& message, std::chrono::milliseconds limit) {
  WaitClock clock;
  std::array<uint8_t, sizeof(uint64_t)> size{};
  if (const Outcome outcome = process_->read_exactly(size, clock, limit); outcome != Outcome::message)
    return outcome;
  message.resize(load<uint64_t>(size.data()));
  return process_->read_exactly(message, clock, limit);
}

Worker::Outcome Worker::Process::read_exactly(MutableByteView into, WaitClock& clock,
                                              std::chrono::milliseconds limit) {
  constexpr int look_interval_ms = 50;
  while (!into.empty()) {
    pollfd wanted{channel, sent < job.size() ? short{POLLIN | POLLOUT} : short{POLLIN}, 0};
    const int ready = ::poll(&wanted, 1, look_interval_ms);
    if (ready == 0 && ProcessWatch(id).state() == ProcessWatch::State::suspended) clock.skip();
    if (clock.has_passed(limit) && ready == 0) return Outcome::timed_out;
    if (ready <= 0) continue;
    if (wanted.revents == POLLOUT) {
      sent +=
          std::max<ssize_t>(::send(channel, &job[sent], job.size() - sent, MSG_DONTWAIT | MSG_NOSIGNAL), 0);
      continue;
    }
    const ssize_t count = ::read(channel, into.data(), into.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return Outcome::ended;
    into = into.subspan(count);
  }
  return Outcome::message;
}

std::string Worker::stop() {
  const pid_t process = std::exchange(process_->id, -1);
  if (process <= 0) return "had stopped";
  ::kill(process, SIGKILL);
  int status = 0;
  while (::waitpid(process, &status, 0) < 0 && errno == EINTR) {
  }
  take_last_words();
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  constexpr std::array own{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
  was_killed_ = std::ranges::count(own, signal) == 0;
  return fmt::format("died of signal {} ({})", signal, ::strsignal(signal));
}

}  // namespace lockstep
