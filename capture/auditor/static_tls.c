#include "capture/auditor/static_tls.h"

#include "capture/auditor/interface.h"
#include "capture/auditor/system.h"

enum { default_reserve = 512 };

/// Of several settings, the last counts.
static size_t reserve_in(const char* tunables) {
  size_t reserve = default_reserve;
  for (; *tunables != '\0'; ++tunables) {
    const char* value = after(tunables, LOCKSTEP_TLS_TUNABLE);
    if (value != NULL) reserve = parse_number(value);
  }
  return reserve;
}

static size_t count_variables(char** environment) {
  size_t count = 0;
  while (environment[count] != NULL) ++count;
  return count;
}

/// As in `ld.so PROGRAM`, which `ldd` runs. The loader has then taken its own words out of the arguments.
static bool is_loader_run_by_name(char** environment) {
  const Elf64_auxv_t* entry = (const Elf64_auxv_t*)(environment + count_variables(environment) + 1);
  while (entry->a_type != AT_NULL && entry->a_type != AT_BASE) ++entry;
  return entry->a_type == AT_NULL || entry->a_un.a_val == 0;
}

static void start_again(char** arguments, char** environment, const char* tunables, size_t reserve) {
  char digits[24];
  char* number = &digits[sizeof digits - 1];
  for (*number = '\0'; reserve != 0; reserve /= 10) *--number = (char)('0' + reserve % 10);

  char setting[length_of(tunables) + 128];
  setting[0] = '\0';
  append(setting, sizeof setting, "GLIBC_TUNABLES=");
  append(setting, sizeof setting, tunables);
  if (*tunables != '\0') append(setting, sizeof setting, ":");
  append(setting, sizeof setting, LOCKSTEP_TLS_TUNABLE);
  append(setting, sizeof setting, number);

  char* changed[count_variables(environment) + 2];
  char** next = changed;
  for (; *environment != NULL; ++environment) {
    if (after(*environment, "GLIBC_TUNABLES=") == NULL) *next++ = *environment;
  }
  next[0] = setting;
  next[1] = NULL;

  char program[PATH_MAX];
  if (find_executable(program)) SYSTEM_CALL(SYS_execve, (long)program, (long)arguments, (long)changed);
}

void make_room_for_tls(const Library* library, char** arguments, char** environment) {
  static size_t needed = 0;
  Elf64_Phdr segment;
  if (!find_segment(library, PT_TLS, &segment)) return;
  needed += segment.p_memsz + segment.p_align;

  const char* tunables = find_variable(environment, "GLIBC_TUNABLES");
  if (tunables == NULL) tunables = "";
  const size_t reserve = reserve_in(tunables);
  if (needed + default_reserve <= reserve || is_loader_run_by_name(environment)) return;
  start_again(arguments, environment, tunables, reserve + needed + default_reserve);
}
