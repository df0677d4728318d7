#include "module/cubin.h"

#include "base/error.h"
#include "module/image_size.h"

namespace lockstep::module {
namespace {

struct ElfSymbol {
  enum Type : uint8_t { object = 1, function = 2, relocatable_object = 13 };
  enum Other : uint8_t { entry = 0x10 };
  enum Section : uint16_t { first_reserved = 0xff00, extended = 0xffff };

  uint32_t name;
  uint8_t info;
  uint8_t other;
  uint16_t section;
  uint64_t value;
  uint64_t size;
};

constexpr uint16_t cuda_machine = 190;
constexpr uint32_t extended_indices_type = 18;

ByteView slice(ByteView bytes, uint64_t offset, uint64_t size) {
  if (!fits(offset, size, bytes.size())) fail("the cubin is cut off or damaged: it points outside itself");
  return bytes.subspan(offset, size);
}

template <class T>
T element(ByteView table, uint64_t index) {
  return load<T>(slice(table, index * sizeof(T), sizeof(T)).data());
}

std::string_view string_at(ByteView table, uint32_t offset) {
  const size_t end = as_text(table).find('\0', offset);
  if (end == std::string_view::npos) fail("the cubin has a name outside its string table");
  return as_text(table).substr(offset, end - offset);
}

ElfHeader read_header(ByteView cubin) {
  const auto header = element<ElfHeader>(cubin, 0);
  if (header.magic != elf_magic || header.elf_class != 2 || header.machine != cuda_machine) {
    fail("the ELF file is not a 64-bit cubin");
  }
  return header;
}

class Sections {
 public:
  explicit Sections(ByteView cubin) : cubin_(cubin) {
    const ElfHeader header = read_header(cubin);
    if (header.section_size != sizeof(ElfSection)) fail("the cubin's section headers have a wrong size");
    const auto first = element<ElfSection>(slice(cubin, header.sections_offset, sizeof(ElfSection)), 0);
    count_ = header.section_count != 0 ? header.section_count : static_cast<uint32_t>(first.size);
    table_ = slice(cubin, header.sections_offset, uint64_t{count_} * sizeof(ElfSection));
    names_ = contents(header.section_names == ElfSymbol::extended ? first.link : header.section_names);
  }

  ElfSection header(uint32_t index) const { return element<ElfSection>(table_, index); }
  std::string_view name(uint32_t index) const { return string_at(names_, header(index).name); }
  ByteView contents(uint32_t index) const { return slice(cubin_, header(index).offset, header(index).size); }

  /// 0 when there is none.
  uint32_t find(uint32_t type) const {
    for (uint32_t i = 1; i < count_; ++i) {
      if (header(i).type == type) return i;
    }
    return 0;
  }

 private:
  ByteView cubin_;
  ByteView table_;
  ByteView names_;
  uint32_t count_ = 0;
};

/// Bank 3 holds the program's constants; the others hold parameters and the compiler's own tables.
bool holds_variables(std::string_view section) {
  return section == ".nv.global" || section == ".nv.global.init" || section == ".nv.constant3";
}

bool is_variable(const ElfSymbol& symbol, std::string_view section) {
  const int type = symbol.info & 0xf;
  return (type == ElfSymbol::object || type == ElfSymbol::relocatable_object) && holds_variables(section);
}

bool is_kernel(const ElfSymbol& symbol, std::string_view /*section*/) {
  return (symbol.info & 0xf) == ElfSymbol::function && (symbol.other & ElfSymbol::entry) != 0;
}

std::vector<std::string> symbol_names(ByteView cubin, bool (*wanted)(const ElfSymbol&, std::string_view)) {
  const Sections sections(cubin);
  const uint32_t table = sections.find(ElfSection::symbols);
  if (table == 0) return {};
  const ByteView symbols = sections.contents(table);
  const ByteView strings = sections.contents(sections.header(table).link);
  const uint32_t extended_table = sections.find(extended_indices_type);
  const ByteView extended = extended_table == 0 ? ByteView{} : sections.contents(extended_table);

  std::vector<std::string> names;
  uint64_t name_bytes = 0;
  for (uint64_t i = 0; i < symbols.size() / sizeof(ElfSymbol); ++i) {
    const auto symbol = element<ElfSymbol>(symbols, i);
    if (symbol.size == 0) continue;
    const bool is_extended = symbol.section == ElfSymbol::extended;
    if (symbol.section >= ElfSymbol::first_reserved && !is_extended) continue;
    if (!wanted(symbol, sections.name(is_extended ? element<uint32_t>(extended, i) : symbol.section)))
      continue;
    name_bytes += names.emplace_back(string_at(strings, symbol.name)).size();
    if (name_bytes > cubin.size()) fail("the cubin's names are longer than the file");
  }
  return names;
}

}  // namespace

uint32_t cubin_architecture(ByteView cubin) {
  const ElfHeader header = read_header(cubin);
  return (header.abi_version >= 8 ? header.flags >> 8 : header.flags) & 0xff;
}

std::vector<std::string> cubin_variable_names(ByteView cubin) {
  return symbol_names(cubin, is_variable);
}

std::vector<std::string> cubin_kernel_names(ByteView cubin) {
  return symbol_names(cubin, is_kernel);
}

}  // namespace lockstep::module
