#include "capture/auditor/library.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "capture/auditor/system.h"

Elf64_Dyn* find_entry(const Library* library, Elf64_Sxword tag) {
  for (Elf64_Dyn* entry = library->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry;
  }
  return NULL;
}

static void* find_table(const Library* library, Elf64_Sxword tag) {
  const Elf64_Dyn* entry = find_entry(library, tag);
  if (entry == NULL) return NULL;
  // The loader has added the library's address to the entry, unless the dynamic section is read-only.
  const Elf64_Addr address = entry->d_un.d_ptr;
  return (void*)(address < library->l_addr ? library->l_addr + address : address);
}

const char* soname_of(const Library* library) {
  const Elf64_Dyn* entry = find_entry(library, DT_SONAME);
  const char* names = find_table(library, DT_STRTAB);
  return entry != NULL && names != NULL ? names + entry->d_un.d_val : "";
}

/// Only the hash tables tell how many symbols there are.
static size_t count_symbols(const Library* library) {
  const Elf64_Word* table = find_table(library, DT_HASH);
  if (table != NULL) return table[1];
  table = find_table(library, DT_GNU_HASH);
  if (table == NULL) return 0;
  const Elf64_Word bucket_count = table[0];
  const Elf64_Word first_hashed = table[1];
  const Elf64_Word* buckets = table + 4 + 2 * table[2];
  size_t last = 0;
  for (size_t index = 0; index < bucket_count; ++index) {
    if (buckets[index] > last) last = buckets[index];
  }
  if (last < first_hashed) return first_hashed;
  // The lowest bit ends a bucket's chain.
  while ((buckets[bucket_count + last - first_hashed] & 1) == 0) ++last;
  return last + 1;
}

Elf64_Sym* find_symbol_starting(const Library* library, const char* start, const Elf64_Sym* previous) {
  Elf64_Sym* symbols = find_table(library, DT_SYMTAB);
  const char* names = find_table(library, DT_STRTAB);
  if (symbols == NULL || names == NULL) return NULL;
  const size_t count = count_symbols(library);
  for (size_t index = previous != NULL ? previous - symbols + 1 : 0; index < count; ++index) {
    if (symbols[index].st_shndx != SHN_UNDEF && after(names + symbols[index].st_name, start) != NULL)
      return &symbols[index];
  }
  return NULL;
}

Elf64_Sym* find_symbol(const Library* library, const char* name, const Elf64_Sym* previous) {
  const char* names = find_table(library, DT_STRTAB);
  Elf64_Sym* symbol = find_symbol_starting(library, name, previous);
  while (symbol != NULL && !equal(names + symbol->st_name, name))
    symbol = find_symbol_starting(library, name, symbol);
  return symbol;
}

static bool read_at(long file, void* data, size_t size, size_t offset) {
  return SYSTEM_CALL(SYS_pread64, file, (long)data, size, offset) == (long)size;
}

/// With an `address` other than 0, the segment must hold it.
static bool find_segment_at(const Library* library, Elf64_Word type, Elf64_Addr address,
                            Elf64_Phdr* segment) {
  const long file = SYSTEM_CALL(SYS_open, (long)library->l_name, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  Elf64_Ehdr header;
  const size_t count = read_at(file, &header, sizeof header, 0) ? header.e_phnum : 0;
  bool is_found = false;
  for (size_t index = 0; index < count && !is_found; ++index) {
    is_found = read_at(file, segment, sizeof *segment, header.e_phoff + index * sizeof *segment) &&
               segment->p_type == type &&
               (address == 0 || address - library->l_addr - segment->p_vaddr < segment->p_memsz);
  }
  SYSTEM_CALL(SYS_close, file);
  return is_found;
}

bool find_segment(const Library* library, Elf64_Word type, Elf64_Phdr* segment) {
  return find_segment_at(library, type, 0, segment);
}

void replace_definition(const Library* library, Elf64_Sym* symbol, Elf64_Addr function) {
  enum { page_size = 4096 };
  const Elf64_Addr value = (Elf64_Addr)&symbol->st_value;
  const long page = (long)(value - value % page_size);
  Elf64_Phdr segment;
  if (!find_segment_at(library, PT_LOAD, value, &segment)) return;
  // Code stays executable throughout: a system may refuse to make a page so once it has been written.
  const long protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                          ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  if (SYSTEM_CALL(SYS_mprotect, page, page_size, protection | PROT_WRITE) != 0) return;
  symbol->st_value = function - library->l_addr;
  SYSTEM_CALL(SYS_mprotect, page, page_size, protection);
}
