// The loader's audit interface, rtld-audit(7): a program gets the interposer however it asks for the driver.
//
// The loader searches as it would without Lockstep. Where it comes to the driver's file, it is given the
// interposer's. Another driver is replaced only if the user named one, and that is reported. Any driver that
// is loaded without the interposer is reported too, so no call goes unrecorded in silence.

#include "capture/auditor/compilers.h"
#include "capture/auditor/dlmopen.h"
#include "capture/auditor/interface.h"
#include "capture/auditor/report.h"
#include "capture/auditor/static_tls.h"
#include "capture/auditor/system.h"

#define EXPORT __attribute__((visibility("default")))

enum { max_namespaces = 16 };

/// Constant once the program runs. The paths are copies, since a program may overwrite its environment.
static struct {
  char driver[PATH_MAX];
  char interposer[PATH_MAX];
  char lobby[64];
  bool replaces_drivers;
  FileId driver_file;
  FileId interposer_file;
  char** arguments;
  char** environment;
} setup;

// The loader's lock guards these.
static bool has_started;
/// Whether the last search was for the real driver's own use, as when it wraps another driver.
static bool is_for_driver;
static struct {
  Library* library;
  char* name;
} renamed[max_namespaces];

static void copy_variable(char* buffer, size_t size, const char* name) {
  const char* value = find_variable(setup.environment, name);
  if (value != NULL) append(buffer, size, value);
}

__attribute__((constructor)) static void read_setup(int count, char** arguments, char** environment) {
  (void)count;
  setup.arguments = arguments;
  setup.environment = environment;
  copy_variable(setup.driver, sizeof setup.driver, LOCKSTEP_DRIVER_VARIABLE);
  copy_variable(setup.interposer, sizeof setup.interposer, LOCKSTEP_INTERPOSER_VARIABLE);
  copy_variable(setup.lobby, sizeof setup.lobby, LOCKSTEP_CHANNEL_VARIABLE);
  const char* replaces = find_variable(environment, LOCKSTEP_REPLACE_VARIABLE);
  setup.replaces_drivers = replaces != NULL && equal(replaces, "1");
  setup.driver_file = file_id(setup.driver);
  setup.interposer_file = file_id(setup.interposer);
}

/// False in a process that has lost the recorder's variables, or that cannot see its files.
static bool can_redirect(void) {
  return setup.driver_file.inode != 0 && setup.interposer_file.inode != 0;
}

/// libcuda.so or ZLUDA's libnvcuda.so, with any version.
static bool has_driver_name(const char* path) {
  const char* name = base_name(path);
  const char* version = after(name, "libcuda.so");
  if (version == NULL) version = after(name, "libnvcuda.so");
  return version != NULL && (*version == '\0' || *version == '.');
}

static bool is_real_driver(const Library* library) {
  return can_redirect() && equal(library->l_name, setup.driver);
}

static bool is_in_interposer_folder(const char* path) {
  const char* name = base_name(path);
  const char* folder = setup.interposer;
  for (; path != name; ++path, ++folder) {
    if (*path != *folder) return false;
  }
  return folder == base_name(setup.interposer);
}

/// What to open in place of a file that the program has named.
static const char* redirect(const char* path) {
  if (!can_redirect() || equal(path, setup.driver) || is_in_interposer_folder(path)) return path;
  const FileId file = file_id(path);
  if (same_file(file, setup.driver_file) || same_file(file, setup.interposer_file)) return setup.interposer;
  if (!setup.replaces_drivers || !has_driver_name(path)) return path;
  report_replaced(setup.lobby, path);
  return setup.interposer;
}

/// The loader shows a path to auditors before it has expanded $ORIGIN, the folder of the library that asks.
static const char* redirect_expanded(const char* path, const Library* asker) {
  const char* rest = after(path, "$ORIGIN/");
  if (rest == NULL) rest = after(path, "${ORIGIN}/");
  if (rest == NULL) return redirect(path);
  static char expanded[PATH_MAX];
  expanded[0] = '\0';
  if (*asker->l_name == '\0') find_executable(expanded);
  append(expanded, sizeof expanded, asker->l_name);
  expanded[base_name(expanded) - expanded] = '\0';
  if (!append(expanded, sizeof expanded, rest)) return path;
  return redirect(expanded) == setup.interposer ? setup.interposer : path;
}

/// What to open in place of one of the files that the loader tries for a name without a slash.
static const char* redirect_candidate(const char* path, unsigned source) {
  if (has_driver_name(path)) {
    // That folder is on LD_LIBRARY_PATH for a process that drops LD_AUDIT. Here it would hide the program's
    // own choice. No file has the empty name, whereas null may end the search.
    if (is_in_interposer_folder(path)) return "";
    // The program leaves the choice to the system, which need have no driver.
    if (setup.replaces_drivers && (source == LA_SER_CONFIG || source == LA_SER_DEFAULT))
      return setup.interposer;
    if (file_id(path).inode == 0) return path;
  }
  return redirect(path);
}

/// The loader hands out a loaded library for its soname without asking auditors. For libcuda.so.1 it finds
/// the interposer first; any other soname would lead straight to the real driver.
static void hide_soname(const Library* driver) {
  Elf64_Dyn* soname = find_entry(driver, DT_SONAME);
  Elf64_Phdr dynamic;
  if (soname == NULL || equal(soname_of(driver), base_name(setup.interposer))) return;
  if (find_segment(driver, PT_DYNAMIC, &dynamic) && (dynamic.p_flags & PF_W) != 0) soname->d_un.d_val = 0;
}

/// After a search the loader names a library for the file that it tried, not for the one that it was given.
/// A debugger would read the wrong symbols.
static void rename_interposer(Library* library, Lmid_t space) {
  if (space < 0 || space >= max_namespaces || renamed[space].library != NULL) return;
  renamed[space].library = library;
  renamed[space].name = library->l_name;
  library->l_name = setup.interposer;
}

EXPORT unsigned la_version(unsigned version) {
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

// A cookie stays what the loader makes it: the address of the library's link_map.
EXPORT char* la_objsearch(const char* name, uintptr_t* cookie, unsigned source) {
  const Library* asker = (const Library*)*cookie;
  is_for_driver = is_real_driver(asker);
  if (!can_redirect() || is_for_driver) return (char*)name;
  if (source != LA_SER_ORIG) return (char*)redirect_candidate(name, source);
  return (char*)(base_name(name) != name ? redirect_expanded(name, asker) : name);
}

EXPORT unsigned la_objopen(Library* library, Lmid_t space, uintptr_t* cookie) {
  (void)cookie;
  const bool is_drivers_own = is_for_driver;
  is_for_driver = false;
  const char* soname = soname_of(library);
  const bool is_named_driver = has_driver_name(library->l_name) || has_driver_name(soname);
  if (is_real_driver(library)) {
    hide_soname(library);
  } else if (is_named_driver && find_symbol(library, "lockstep_interposer", NULL) != NULL) {
    if (!same_file(file_id(library->l_name), setup.interposer_file) && can_redirect())
      rename_interposer(library, space);
  } else if (!is_drivers_own && (is_named_driver || same_file(file_id(library->l_name), setup.driver_file))) {
    if (find_symbol(library, "cuInit", NULL) != NULL) report_unrecorded(setup.lobby, library->l_name);
  }
  if (can_redirect()) wrap_compiler(library);
  if (!has_started && space == LM_ID_BASE) {
    make_room_for_tls(library, setup.arguments, setup.environment);
    if (equal(soname, "libc.so.6")) wrap_dlmopen(library, redirect);
  }
  return 0;
}

// The loader is about to free the library's name.
EXPORT unsigned la_objclose(uintptr_t* cookie) {
  forget_compiler((const Library*)*cookie);
  for (size_t space = 0; space < max_namespaces; ++space) {
    if (renamed[space].library != (Library*)*cookie) continue;
    renamed[space].library->l_name = renamed[space].name;
    renamed[space].library = NULL;
  }
  return 0;
}

// The program's link_map is the first of its namespace, and the only one without a name.
EXPORT void la_activity(uintptr_t* cookie, unsigned activity) {
  if (activity == LA_ACT_CONSISTENT && *((const Library*)*cookie)->l_name == '\0') has_started = true;
}
