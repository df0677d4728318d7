// The parent's side of a Worker.

#include "base/os/worker.h"

#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "base/error.h"
#include "base/os/windows/system.h"
#include "base/os/windows/worker_start.h"
#include "base/wait_clock.h"

namespace lockstep {
namespace {

using namespace windows;

void require(bool succeeded) {
  if (!succeeded) fail("cannot start a worker process: {}", error_code_of().message());
}

/// Its processes end when its last handle is closed, as it is however this process ends.
Handle create_job() {
  Handle job(::CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  require(job && ::SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits,
                                           sizeof limits) != 0);
  return job;
}

/// The ends to read and to write. Only a pipe with a name can be read with a time limit; this one takes no
/// second writer.
std::pair<Handle, Handle> create_pipe() {
  const std::wstring name =
      wide(fmt::format(R"(\\.\pipe\lockstep-{}-{:08x})", ::GetCurrentProcessId(), std::random_device()()));
  Handle reader = owned(::CreateNamedPipeW(
      name.c_str(), PIPE_ACCESS_INBOUND | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
      PIPE_REJECT_REMOTE_CLIENTS, 1, 0, 1 << 20, 0, nullptr));
  require(reader != nullptr);
  Handle writer = owned(::CreateFileW(name.c_str(), GENERIC_WRITE, 0, nullptr, OPEN_EXISTING, 0, nullptr));
  require(writer != nullptr);
  return {std::move(reader), std::move(writer)};
}

/// The handles that a worker inherits, and no other worker that is started at the same time.
class Inheritance {
 public:
  intptr_t add(HANDLE handle) {
    require(copies_.emplace_back(duplicate(handle, true)) != nullptr);
    return as_number(handles_.emplace_back(copies_.back().get()));
  }

  /// The process is in `job` from its first moment, so that no end of this one leaves it behind.
  Handle start(const std::string& arguments, HANDLE job, HANDLE printed_to) {
    STARTUPINFOEXW startup{{.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES}};
    // A kernel's printf must not land in a report on standard output.
    startup.StartupInfo.hStdOutput = as_handle(add(printed_to));
    startup.StartupInfo.hStdError = as_handle(add(printed_to));
    SIZE_T size = 0;
    ::InitializeProcThreadAttributeList(nullptr, 2, 0, &size);
    Bytes room(size);
    const auto list = startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(room.data());
    constexpr DWORD_PTR job_list = 0x2000d;  // PROC_THREAD_ATTRIBUTE_JOB_LIST, which MinGW lacks.
    require(::InitializeProcThreadAttributeList(list, 2, 0, &size) != 0 &&
            ::UpdateProcThreadAttribute(list, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, handles_.data(),
                                        handles_.size() * sizeof(HANDLE), nullptr, nullptr) != 0 &&
            ::UpdateProcThreadAttribute(list, 0, job_list, &job, sizeof job, nullptr, nullptr) != 0);
    const std::wstring program = file_of(nullptr);
    std::wstring command = L'"' + program + L"\" " + wide(arguments);
    PROCESS_INFORMATION made{};
    require(::CreateProcessW(program.c_str(), command.data(), nullptr, nullptr, TRUE,
                             EXTENDED_STARTUPINFO_PRESENT, nullptr, nullptr, &startup.StartupInfo,
                             &made) != 0);
    ::DeleteProcThreadAttributeList(list);
    ::CloseHandle(made.hThread);
    return Handle(made.hProcess);
  }

 private:
  std::vector<Handle> copies_;
  std::vector<HANDLE> handles_;
};

/// What Windows calls the exceptions that code causes.
const std::map<DWORD, const char*> crashes{{STATUS_ACCESS_VIOLATION, "access violation"},
                                           {STATUS_BREAKPOINT, "breakpoint"},
                                           {STATUS_HEAP_CORRUPTION, "heap corruption"},
                                           {STATUS_ILLEGAL_INSTRUCTION, "illegal instruction"},
                                           {STATUS_INTEGER_DIVIDE_BY_ZERO, "division by zero"},
                                           {STATUS_STACK_BUFFER_OVERRUN, "abort"},
                                           {STATUS_STACK_OVERFLOW, "stack overflow"}};

/// What ends a process through no fault of its code.
const std::map<DWORD, const char*> mishaps{
    {STATUS_NO_MEMORY, "no memory"},          {0xc000012d, "the commit limit"},
    {STATUS_IN_PAGE_ERROR, "a paging error"}, {0xc06d007e, "a DLL is missing"},
    {0xc06d007f, "a DLL lacks a function"},   {0xe06d7363, "a DLL's uncaught C++ exception"},
    {STATUS_CONTROL_C_EXIT, "Ctrl-C"},        {MAXDWORD, "Stop-Process"}};

}  // namespace

class Worker::Process {
 public:
  Outcome read_exactly(MutableByteView into, WaitClock& clock, std::chrono::milliseconds limit) const;

  Handle job = create_job();
  Handle arrived{::CreateEventW(nullptr, TRUE, FALSE, nullptr)};
  Handle channel;
  Handle process;
  std::unique_ptr<WorkerStart, decltype(&::UnmapViewOfFile)> start{nullptr, ::UnmapViewOfFile};
};

Worker::Worker(const Task& task, ByteView job, const File* file) : process_(std::make_unique<Process>()) {
  if (program_name_ == nullptr) fail("cannot start a worker process: main() has not called Worker::serve()");
  const std::string_view name = task.name_;
  const std::string path = file != nullptr ? file->path().string() : "";
  const uint64_t size = sizeof(WorkerStart) + name.size() + path.size() + job.size();
  const Handle memory(::CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE,
                                           static_cast<DWORD>(size >> 32), static_cast<DWORD>(size),
                                           nullptr));
  require(memory != nullptr);
  process_->start.reset(static_cast<WorkerStart*>(::MapViewOfFile(memory.get(), FILE_MAP_WRITE, 0, 0, 0)));
  require(process_->start != nullptr);

  auto [reader, writer] = create_pipe();
  process_->channel = std::move(reader);
  Inheritance inheritance;
  *process_->start = {.channel = inheritance.add(writer.get()),
                      .backlog_writer = inheritance.add(as_handle(backlog_.writer.handle_)),
                      .backlog_reader = inheritance.add(as_handle(backlog_.reader.handle_)),
                      .file = file != nullptr ? inheritance.add(as_handle(file->handle_)) : 0,
                      .task_size = name.size(),
                      .path_size = path.size(),
                      .job_size = job.size()};
  auto* next = reinterpret_cast<uint8_t*>(process_->start.get() + 1);
  for (const ByteView part : {as_bytes(name), as_bytes(path), job}) next = std::ranges::copy(part, next).out;

  Handle printed_to = may_print_ ? duplicate(::GetStdHandle(STD_ERROR_HANDLE)) : nullptr;
  if (!printed_to)
    printed_to =
        owned(::CreateFileW(L"NUL", GENERIC_WRITE, FILE_SHARE_WRITE, nullptr, OPEN_EXISTING, 0, nullptr));
  process_->process = inheritance.start(fmt::format("{} {}", worker_marker, inheritance.add(memory.get())),
                                        process_->job.get(), printed_to.get());
}

Worker::~Worker() {
  stop();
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
                                              std::chrono::milliseconds limit) const {
  constexpr DWORD look_interval_ms = 50;
  for (DWORD count = 0; !into.empty(); into = into.subspan(count)) {
    OVERLAPPED reading{.hEvent = arrived.get()};
    const auto wanted = static_cast<DWORD>(std::min<size_t>(into.size(), 1 << 20));
    if (::ReadFile(channel.get(), into.data(), wanted, nullptr, &reading) == 0 &&
        ::GetLastError() != ERROR_IO_PENDING)
      return Outcome::ended;
    while (::WaitForSingleObject(arrived.get(), look_interval_ms) == WAIT_TIMEOUT) {
      if (clock.has_passed(limit)) ::CancelIoEx(channel.get(), &reading);
    }
    if (::GetOverlappedResult(channel.get(), &reading, &count, TRUE) == 0)
      return ::GetLastError() == ERROR_OPERATION_ABORTED ? Outcome::timed_out : Outcome::ended;
  }
  return Outcome::message;
}

std::string Worker::stop() {
  const Handle process = std::move(process_->process);
  if (!process) return "had stopped";
  // A worker that has closed the channel is on its way out, and must keep its own exit code.
  constexpr DWORD grace_ms = 5000;
  if (::PeekNamedPipe(process_->channel.get(), nullptr, 0, nullptr, nullptr, nullptr) == 0)
    ::WaitForSingleObject(process.get(), grace_ms);
  ::TerminateJobObject(process_->job.get(), 1);
  ::WaitForSingleObject(process.get(), INFINITE);
  take_last_words();
  DWORD code = 0;
  ::GetExitCodeProcess(process.get(), &code);
  if (const auto mishap = mishaps.find(code); mishap != mishaps.end()) {
    was_killed_ = true;
    return fmt::format("was ended with status {:#010x} ({})", code, mishap->second);
  }
  if (code >= ERROR_SEVERITY_WARNING) {
    const auto known = crashes.find(code);
    return fmt::format("died of exception {:#010x}{}", code,
                       known != crashes.end() ? fmt::format(" ({})", known->second) : "");
  }
  constexpr DWORD aborted = 3;
  was_killed_ = !process_->start->ended_itself && code != aborted;
  return fmt::format("{} with status {}", was_killed_ ? "was ended" : "exited", static_cast<int32_t>(code));
}

}  // namespace lockstep
