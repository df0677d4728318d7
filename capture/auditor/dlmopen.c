#include "capture/auditor/dlmopen.h"

#include "capture/auditor/system.h"

typedef void* Dlmopen(Lmid_t, const char*, int);

static Dlmopen* real_dlmopen;
static const char* (*redirect_path)(const char*);

static void* wrapper(Lmid_t space, const char* name, int mode) {
  if (name != NULL && base_name(name) != name) name = redirect_path(name);
  // This must be a tail call: the loader searches the RPATH of the library that the return address is in.
  return real_dlmopen(space, name, mode);
}

void wrap_dlmopen(const Library* libc, const char* (*redirect)(const char* path)) {
  redirect_path = redirect;
  for (Elf64_Sym* symbol = NULL; (symbol = find_symbol(libc, "dlmopen", symbol)) != NULL;) {
    real_dlmopen = (Dlmopen*)(libc->l_addr + symbol->st_value);
    replace_definition(libc, symbol, (Elf64_Addr)wrapper);
  }
}
