#include "capture/auditor/dlmopen.h"

#include <sys/mman.h>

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
  enum { page_size = 4096 };
  // The symbol table lies in the first segment. If that holds code too, it is left alone.
  Elf64_Phdr first;
  if (!find_segment(libc, PT_LOAD, &first) || first.p_flags != PF_R) return;
  redirect_path = redirect;
  for (Elf64_Sym* symbol = NULL; (symbol = find_symbol(libc, "dlmopen", symbol)) != NULL;) {
    const Elf64_Addr value = (Elf64_Addr)&symbol->st_value;
    const long page = (long)(value - value % page_size);
    if (value - libc->l_addr - first.p_vaddr >= first.p_memsz) return;
    if (SYSTEM_CALL(SYS_mprotect, page, page_size, PROT_READ | PROT_WRITE) != 0) return;
    real_dlmopen = (Dlmopen*)(libc->l_addr + symbol->st_value);
    symbol->st_value = (Elf64_Addr)wrapper - libc->l_addr;
    SYSTEM_CALL(SYS_mprotect, page, page_size, PROT_READ);
  }
}
