#pragma once

// The driver API takes GPU code by a pointer alone. This finds where it ends, and needs no library.

#include <algorithm>

#include "base/bytes.h"

namespace lockstep::module {

constexpr uint32_t fatbin_wrapper_magic = 0x466243b1;
constexpr uint32_t fatbin_magic = 0xba55ed50;
constexpr uint32_t elf_magic = 0x464c457f;

struct FatbinHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t payload_size;
};

struct ElfHeader {
  uint32_t magic;
  uint8_t elf_class;  ///< 2 for 64 bits.
  uint8_t encoding;
  uint8_t ident_version;
  uint8_t os_abi;
  uint8_t abi_version;
  uint8_t padding[7];
  uint16_t type;
  uint16_t machine;
  uint32_t version;
  uint64_t entry;
  uint64_t segments_offset;
  uint64_t sections_offset;
  uint32_t flags;
  uint16_t header_size;
  uint16_t segment_size;
  uint16_t segment_count;
  uint16_t section_size;
  uint16_t section_count;  ///< 0 when it does not fit: the first section's size then has it.
  uint16_t section_names;
};

struct ElfSection {
  enum Type : uint32_t { null = 0, symbols = 2, no_bits = 8 };

  uint32_t name;
  uint32_t type;
  uint64_t flags;
  uint64_t address;
  uint64_t offset;
  uint64_t size;
  uint32_t link;
  uint32_t info;
  uint64_t alignment;
  uint64_t entry_size;
};

static_assert(sizeof(FatbinHeader) == 16 && sizeof(ElfHeader) == 64 && sizeof(ElfSection) == 64);

/// Stops at the first byte that differs, so it is safe on a string of fewer than four bytes.
inline bool starts_with_magic(const uint8_t* bytes, uint32_t magic) {
  for (int i = 0; i < 4; ++i) {
    if (bytes[i] != static_cast<uint8_t>(magic >> 8 * i)) return false;
  }
  return true;
}

/// The size of the ELF file at `bytes`, whose headers are trusted.
inline uint64_t elf_size(const uint8_t* bytes) {
  const auto header = load<ElfHeader>(bytes);
  if (header.elf_class != 2) return sizeof header;
  const auto section = [&](uint64_t i) {
    return load<ElfSection>(bytes + header.sections_offset + i * header.section_size);
  };
  const uint64_t count =
      header.section_count == 0 && header.sections_offset != 0 ? section(0).size : header.section_count;
  uint64_t size = std::max({uint64_t{sizeof header}, header.sections_offset + count * header.section_size,
                            header.segments_offset + uint64_t{header.segment_count} * header.segment_size});
  // Relocatable cubins have NVIDIA's own section types for memory that takes no room in the file.
  const auto takes_room = [](uint32_t type) {
    constexpr uint32_t global = 0x70000007, local = 0x70000009, shared = 0x7000000a, reserved = 0x70000015;
    return type != ElfSection::null && type != ElfSection::no_bits && type != global && type != local &&
           type != shared && type != reserved;
  };
  for (uint64_t i = 0; i < count; ++i) {
    const ElfSection found = section(i);
    if (takes_room(found.type)) size = std::max(size, found.offset + found.size);
  }
  return size;
}

/// The image that a program passes to cuModuleLoadData or cuLibraryLoadData: a fatbin, a cubin, or PTX
/// without its final NUL. The runtime's wrapper is taken off. Like the driver, this trusts the headers,
/// so it is for a program's own memory and not for a trace. Empty for a null pointer.
inline ByteView image_at(const void* pointer) {
  const auto* bytes = static_cast<const uint8_t*>(pointer);
  if (bytes != nullptr && starts_with_magic(bytes, fatbin_wrapper_magic)) {
    bytes = load<const uint8_t*>(bytes + 8);
  }
  if (bytes == nullptr) return {};
  if (starts_with_magic(bytes, fatbin_magic)) {
    const auto header = load<FatbinHeader>(bytes);
    return {bytes, header.header_size + header.payload_size};
  }
  if (starts_with_magic(bytes, elf_magic)) return {bytes, elf_size(bytes)};
  return as_bytes(reinterpret_cast<const char*>(bytes));
}

}  // namespace lockstep::module
