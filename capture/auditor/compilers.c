#include "capture/auditor/compilers.h"

#include "capture/auditor/system.h"

/// nvrtcCompileProgram and nvJitLinkCreate both have this form, and return 0 for success.
typedef int Entry(void* handle, int count, const char* const* options);

typedef struct {
  const char* soname;  ///< How it starts.
  const char* entry;   ///< How the function's name starts. nvJitLink has one for each release.
  const char* option;
} Compiler;

// Only the assembler gets the option: the front end would optimise differently with it.
static const Compiler compilers[] = {
    {"libnvrtc.", "nvrtcCompileProgram", "--ptxas-options=-lineinfo"},
    {"libnvJitLink.", "nvJitLinkCreate", "-lineinfo"},
    {"libnvJitLink.", "__nvJitLinkCreate_", "-lineinfo"},
};

/// With these the cubin holds its PTX already, or none is made.
static const char* const sufficient_options[] = {
    "-lineinfo", "--generate-line-info", "-G", "--device-debug", "-g", "-ptx", "-dlto", "--dlink-time-opt"};

/// A function that has been wrapped. The slot is free while `library` is null.
typedef struct {
  const Library* library;
  Entry* real;
  const char* option;
} Slot;

enum { slot_count = 32, most_options = 1024 };
static Slot slots[slot_count];

static bool is_sufficient(const char* option) {
  for (size_t index = 0; index < sizeof sufficient_options / sizeof *sufficient_options; ++index) {
    if (equal(option, sufficient_options[index])) return true;
  }
  return false;
}

static int call_with_option(const Slot* slot, void* handle, int count, const char* const* options) {
  if (count < 0 || count >= most_options || (count != 0 && options == NULL))
    return slot->real(handle, count, options);
  const char* extended[count + 1];
  for (int index = 0; index < count; ++index) {
    if (options[index] == NULL || is_sufficient(options[index])) return slot->real(handle, count, options);
    extended[index] = options[index];
  }
  extended[count] = slot->option;
  // A failure, and its log, must be those that the program would have had.
  return slot->real(handle, count + 1, extended) == 0 ? 0 : slot->real(handle, count, options);
}

// A function pointer carries no data, so each slot has a wrapper of its own.
#define EIGHT_SLOTS(X, high) \
  X(high, 0) X(high, 1) X(high, 2) X(high, 3) X(high, 4) X(high, 5) X(high, 6) X(high, 7)
#define ALL_SLOTS(X) EIGHT_SLOTS(X, 0) EIGHT_SLOTS(X, 1) EIGHT_SLOTS(X, 2) EIGHT_SLOTS(X, 3)
#define DEFINE_WRAPPER(high, low)                                                       \
  static int wrapper_##high##low(void* handle, int count, const char* const* options) { \
    return call_with_option(&slots[8 * (high) + (low)], handle, count, options);        \
  }
#define NAME_WRAPPER(high, low) wrapper_##high##low,

ALL_SLOTS(DEFINE_WRAPPER)
static Entry* const wrappers[slot_count] = {ALL_SLOTS(NAME_WRAPPER)};

static void wrap(const Library* library, Elf64_Sym* symbol, const char* option) {
  for (size_t index = 0; index < slot_count; ++index) {
    if (slots[index].library != NULL) continue;
    slots[index] = (Slot){library, (Entry*)(library->l_addr + symbol->st_value), option};
    replace_definition(library, symbol, (Elf64_Addr)wrappers[index]);
    return;
  }
}

void wrap_compiler(const Library* library) {
  for (size_t index = 0; index < sizeof compilers / sizeof *compilers; ++index) {
    const Compiler* compiler = &compilers[index];
    if (after(soname_of(library), compiler->soname) == NULL) continue;
    for (Elf64_Sym* symbol = NULL; (symbol = find_symbol_starting(library, compiler->entry, symbol)) != NULL;)
      wrap(library, symbol, compiler->option);
  }
}

void forget_compiler(const Library* library) {
  for (size_t index = 0; index < slot_count; ++index) {
    if (slots[index].library == library) slots[index].library = NULL;
  }
}
