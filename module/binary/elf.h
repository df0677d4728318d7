#pragma once

#include <string_view>

#include "module/binary/image_size.h"

namespace lockstep::module {

struct ElfSymbol {
  enum Type : uint8_t { object = 1, function = 2 };
  enum Section : uint16_t { undefined = 0, first_reserved = 0xff00, extended = 0xffff };

  uint32_t name;
  uint8_t info;
  uint8_t other;
  uint16_t section;
  uint64_t value;
  uint64_t size;
};

/// A view of a 64-bit ELF file that is not trusted: whatever points outside it throws an Error.
class ElfFile {
 public:
  /// `kind` is what messages call the file. Reads the header alone.
  ElfFile(ByteView bytes, uint16_t machine, std::string_view kind);

  const ElfHeader& header() const { return header_; }

  uint32_t section_count() const;
  ElfSection section(uint32_t index) const;
  std::string_view section_name(uint32_t index) const;
  ByteView contents(uint32_t index) const;
  /// The first section of that type; 0 when there is none.
  uint32_t find(uint32_t type) const;

  ByteView slice(ByteView part, uint64_t offset, uint64_t size) const;
  std::string_view string_at(ByteView table, uint32_t offset) const;

  template <class T>
  T element(ByteView table, uint64_t index) const {
    return load<T>(slice(table, index * sizeof(T), sizeof(T)).data());
  }

 private:
  ElfSection first_section() const;

  ByteView bytes_;
  std::string_view kind_;
  ElfHeader header_;
};

}  // namespace lockstep::module
