#pragma once

// What the recorder and the auditor agree on. This header is both C and C++.

/// The real driver's path, in a spelling that no program uses. Only that spelling loads the real driver.
#define LOCKSTEP_DRIVER_VARIABLE "LOCKSTEP_DRIVER"
/// "1" if the user named the driver, which then replaces any other that the program asks for.
#define LOCKSTEP_REPLACE_VARIABLE "LOCKSTEP_REPLACE_DRIVERS"
#define LOCKSTEP_INTERPOSER_VARIABLE "LOCKSTEP_INTERPOSER"
/// The name of the Lobby, a SharedMemory that starts with an AuditReport.
#define LOCKSTEP_CHANNEL_VARIABLE "LOCKSTEP_CHANNEL"

/// The entry of GLIBC_TUNABLES that static_tls.h explains, without its value.
#define LOCKSTEP_TLS_TUNABLE "glibc.rtld.optional_static_tls="

/// A library's path. Only the first report, from whichever process, is kept.
struct ReportedLibrary {
  int is_set;
  char path[4096];
};

struct AuditReport {
  /// A driver that the program asked for, and that the user's choice replaced.
  struct ReportedLibrary replaced;
  /// A driver that the program loaded with no interposer before it.
  struct ReportedLibrary unrecorded;
};
