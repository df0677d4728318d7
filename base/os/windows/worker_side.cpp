// The worker's side of a Worker.

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/os/windows/system.h"
#include "base/os/windows/worker_start.h"
#include "base/os/worker.h"

namespace lockstep {
namespace {

using namespace windows;

WorkerStart* start = nullptr;
LPTOP_LEVEL_EXCEPTION_FILTER earlier_filter = nullptr;

/// The loader calls it when the process exits, and not when it is terminated.
void NTAPI note_exit(void* /*module*/, DWORD reason, void* /*reserved*/) {
  if (reason == DLL_PROCESS_DETACH && start != nullptr) start->ended_itself = true;
}
[[gnu::section(".CRT$XLY"), gnu::used]] const PIMAGE_TLS_CALLBACK exit_callback = note_exit;

/// A crash ends the worker before a debugger or an error report can hold it. A C++ exception that nobody
/// catches is no crash: MinGW's filter takes it to std::terminate().
LONG WINAPI on_crash(EXCEPTION_POINTERS* exception) {
  const DWORD code = exception->ExceptionRecord->ExceptionCode;
  if (code < ERROR_SEVERITY_WARNING && earlier_filter != nullptr) return earlier_filter(exception);
  end_at_once(code);
}

/// Programs that the worker runs must not get it in turn.
intptr_t inherited(intptr_t handle) {
  ::SetHandleInformation(as_handle(handle), HANDLE_FLAG_INHERIT, 0);
  return handle;
}

/// If that fails, the parent has gone.
void write_all(HANDLE channel, ByteView bytes) {
  for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
    const auto wanted = static_cast<DWORD>(std::min<size_t>(bytes.size(), 1 << 20));
    if (::WriteFile(channel, bytes.data(), wanted, &count, nullptr) == 0) end_at_once(1);
  }
}

/// Each message follows its size. A short one needs no memory, since it may say that there is none.
void send(ByteView message) {
  std::array<uint8_t, 4096> frame;  // NOLINT(*-member-init)
  store(frame.data(), uint64_t{message.size()});
  const size_t head = std::min(message.size(), frame.size() - sizeof(uint64_t));
  std::copy_n(message.begin(), head, &frame[sizeof(uint64_t)]);
  write_all(as_handle(start->channel), ByteView(frame).first(sizeof(uint64_t) + head));
  write_all(as_handle(start->channel), message.subspan(head));
}

}  // namespace

void Worker::serve(int argc, char** argv) {
  program_name_ = argc > 0 ? argv[0] : "";
  if (argc != 3 || std::strcmp(argv[1], worker_marker) != 0) return;
  prepare_process();
  // Ctrl-C is the parent's business. Were the worker to end first, that would look like a crash.
  ::SetConsoleCtrlHandler([](DWORD) -> BOOL { return TRUE; }, TRUE);
  earlier_filter = ::SetUnhandledExceptionFilter(on_crash);
  const HANDLE memory = as_handle(inherited(std::stoll(argv[2])));
  start = static_cast<WorkerStart*>(::MapViewOfFile(memory, FILE_MAP_WRITE, 0, 0, 0));
  if (start == nullptr) end_at_once(1);

  ByteView rest(reinterpret_cast<const uint8_t*>(start + 1),
                start->task_size + start->path_size + start->job_size);
  const auto take = [&](uint64_t size) { return std::exchange(rest, rest.subspan(size)).first(size); };
  const Task* task = find_task(as_text(take(start->task_size)));
  if (task == nullptr) end_at_once(1);
  const std::string path(as_text(take(start->path_size)));
  Input input{.job = Bytes(rest.begin(), rest.end()), .send = send};
  inherited(start->channel);
  Backlog::adopt({File(inherited(start->backlog_writer), {}), File(inherited(start->backlog_reader), {})});
  if (start->file != 0) input.file.emplace(File(inherited(start->file), path));
  task->run_(input);
  start->ended_itself = true;
  end_at_once(0);
}

}  // namespace lockstep
