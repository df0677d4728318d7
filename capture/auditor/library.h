#pragma once

// The ELF tables of a library that the loader has mapped, and has not yet relocated.

#include <link.h>
#include <stdbool.h>

typedef struct link_map Library;

/// Null if the dynamic section has no such entry.
Elf64_Dyn* find_entry(const Library* library, Elf64_Sxword tag);
/// Empty if it has none.
const char* soname_of(const Library* library);

/// The first definition of `name` that follows `previous`, which may be null. A name has one for each of its
/// versions. Null if there is no more.
Elf64_Sym* find_symbol(const Library* library, const char* name, const Elf64_Sym* previous);
/// Likewise, for any name with this start.
Elf64_Sym* find_symbol_starting(const Library* library, const char* start, const Elf64_Sym* previous);
/// Whoever links to the symbol or looks it up gets `function`. Does nothing where the system forbids that.
void replace_definition(const Library* library, Elf64_Sym* symbol, Elf64_Addr function);

/// Reads the library's file for its first segment of this type. False if it has none.
bool find_segment(const Library* library, Elf64_Word type, Elf64_Phdr* segment);
