#include "module/binary/elf.h"

#include "base/error.h"

namespace lockstep::module {

ElfFile::ElfFile(ByteView bytes, uint16_t machine, std::string_view kind)
    : bytes_(bytes), kind_(kind), header_(element<ElfHeader>(bytes, 0)) {
  if (header_.magic != elf_magic || header_.elf_class != 2 || header_.encoding != 1 ||
      header_.machine != machine) {
    fail("the ELF file is not a 64-bit {}", kind);
  }
}

ElfSection ElfFile::first_section() const {
  if (header_.section_size != sizeof(ElfSection)) fail("the {}'s section headers have a wrong size", kind_);
  return element<ElfSection>(slice(bytes_, header_.sections_offset, sizeof(ElfSection)), 0);
}

uint32_t ElfFile::section_count() const {
  const ElfSection first = first_section();
  return header_.section_count != 0 ? header_.section_count : static_cast<uint32_t>(first.size);
}

ElfSection ElfFile::section(uint32_t index) const {
  const ByteView table = slice(bytes_, header_.sections_offset, section_count() * sizeof(ElfSection));
  return element<ElfSection>(table, index);
}

std::string_view ElfFile::section_name(uint32_t index) const {
  const bool is_extended = header_.section_names == ElfSymbol::extended;
  return string_at(contents(is_extended ? first_section().link : header_.section_names), section(index).name);
}

ByteView ElfFile::contents(uint32_t index) const {
  const ElfSection found = section(index);
  return slice(bytes_, found.offset, found.size);
}

uint32_t ElfFile::find(uint32_t type) const {
  for (uint32_t i = 1; i < section_count(); ++i) {
    if (section(i).type == type) return i;
  }
  return 0;
}

ByteView ElfFile::slice(ByteView part, uint64_t offset, uint64_t size) const {
  if (!fits(offset, size, part.size())) fail("the {} is cut off or damaged: it points outside itself", kind_);
  return part.subspan(offset, size);
}

std::string_view ElfFile::string_at(ByteView table, uint32_t offset) const {
  const size_t end = as_text(table).find('\0', offset);
  if (end == std::string_view::npos) fail("the {} has a name outside its string table", kind_);
  return as_text(table).substr(offset, end - offset);
}

}  // namespace lockstep::module
