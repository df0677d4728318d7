#include "capture/auditor/report.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "capture/auditor/interface.h"
#include "capture/auditor/system.h"

/// As SharedMemory::open does. Returns the address, which is negative if the recorder has gone.
static long map_report(const char* lobby) {
  const char* segment = after(lobby, "shm:");
  if (segment != NULL) return SYSTEM_CALL(SYS_shmat, parse_number(segment));

  // Once the recorder has gone, another process with its id may have any file under this name.
  char target[32];
  const long length = SYSTEM_CALL(SYS_readlink, (long)lobby, (long)target, sizeof target - 1);
  target[length > 0 ? length : 0] = '\0';
  if (after(target, "/memfd:lockstep") == NULL) return -1;

  const long file = SYSTEM_CALL(SYS_open, (long)lobby, O_RDWR | O_CLOEXEC);
  if (file < 0) return file;
  const long address =
      SYSTEM_CALL(SYS_mmap, 0, sizeof(struct AuditReport), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  SYSTEM_CALL(SYS_close, file);
  return address;
}

static void report(const char* lobby, size_t offset, const char* path) {
  const long address = map_report(lobby);
  if (address < 0) return;
  struct ReportedLibrary* library = (struct ReportedLibrary*)(address + offset);
  if (__atomic_exchange_n(&library->is_set, 1, __ATOMIC_SEQ_CST) == 0)
    append(library->path, sizeof library->path, path);
  // Of these two, shmdt does nothing to a mapped file.
  if (SYSTEM_CALL(SYS_shmdt, address) != 0) SYSTEM_CALL(SYS_munmap, address, sizeof(struct AuditReport));
}

void report_replaced(const char* lobby, const char* path) {
  report(lobby, offsetof(struct AuditReport, replaced), path);
}

void report_unrecorded(const char* lobby, const char* path) {
  report(lobby, offsetof(struct AuditReport, unrecorded), path);
}
