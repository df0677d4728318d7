#include "module/binary/cubin.h"

#include <algorithm>

#include "base/error.h"
#include "module/binary/elf.h"
#include "module/linking.h"

namespace lockstep::module {
namespace {

constexpr uint16_t cuda_machine = 190;
constexpr uint8_t relocatable_object_type = 13;
constexpr uint8_t entry_flag = 0x10;
constexpr uint32_t extended_indices_type = 18;

/// Bank 3 holds the program's constants; the others hold parameters and the compiler's own tables.
bool is_variable(const ElfSymbol& symbol, std::string_view section) {
  const int type = symbol.info & 0xf;
  return (type == ElfSymbol::object || type == relocatable_object_type) &&
         (section == ".nv.global" || section == ".nv.global.init" || section == ".nv.constant3");
}

bool is_kernel(const ElfSymbol& symbol, std::string_view /*section*/) {
  return (symbol.info & 0xf) == ElfSymbol::function && (symbol.other & entry_flag) != 0;
}

std::vector<std::string> symbol_names(ByteView cubin, bool (*wanted)(const ElfSymbol&, std::string_view)) {
  const ElfFile elf(cubin, cuda_machine, "cubin");
  const uint32_t table = elf.find(ElfSection::symbols);
  if (table == 0) return {};
  const ByteView symbols = elf.contents(table);
  const ByteView strings = elf.contents(elf.section(table).link);
  const uint32_t extended_table = elf.find(extended_indices_type);
  const ByteView extended = extended_table == 0 ? ByteView{} : elf.contents(extended_table);

  std::vector<std::string> names;
  uint64_t name_bytes = 0;
  for (uint64_t i = 0; i < symbols.size() / sizeof(ElfSymbol); ++i) {
    const auto symbol = elf.element<ElfSymbol>(symbols, i);
    if (symbol.size == 0) continue;
    const bool is_extended = symbol.section == ElfSymbol::extended;
    if (symbol.section >= ElfSymbol::first_reserved && !is_extended) continue;
    if (!wanted(symbol, elf.section_name(is_extended ? elf.element<uint32_t>(extended, i) : symbol.section)))
      continue;
    name_bytes += names.emplace_back(elf.string_at(strings, symbol.name)).size();
    if (name_bytes > cubin.size()) fail("the cubin's names are longer than the file");
  }
  return names;
}

}  // namespace

uint32_t cubin_architecture(ByteView cubin) {
  const ElfHeader header = ElfFile(cubin, cuda_machine, "cubin").header();
  return (header.abi_version >= 8 ? header.flags >> 8 : header.flags) & 0xff;
}

uint32_t cubin_source_architecture(ByteView cubin) {
  const ElfFile elf(cubin, cuda_machine, "cubin");
  uint32_t source = elf.header().abi_version >= 8 ? 0 : elf.header().flags >> 16 & 0xff;
  for (uint32_t i = 1; source == 0 && i < elf.section_count(); ++i) {
    // In 16-bit words: the note's header, the name "NVIDIA Corp", the note's version, and the architecture.
    constexpr uint64_t architecture_word = 13;
    if (elf.section_name(i) == ".note.nv.cuinfo" || elf.section_name(i) == ".note.nv.cuver")
      source = elf.element<uint16_t>(elf.contents(i), architecture_word);
  }
  return source != 0 ? source : cubin_architecture(cubin);
}

std::optional<std::string> cubin_ptx(ByteView cubin) {
  const ElfFile elf(cubin, cuda_machine, "cubin");
  std::vector<std::string> parts;
  uint64_t bytes = 0;
  for (uint32_t i = 1; i < elf.section_count(); ++i) {
    // A linker adds a number to the name of each part's section.
    if (!elf.section_name(i).starts_with(".nv_debug_ptx_txt") || elf.section(i).size == 0) continue;
    if ((bytes += elf.contents(i).size()) > cubin.size()) fail("the cubin's PTX is longer than the file");
    std::ranges::replace(parts.emplace_back(as_text(elf.contents(i))), '\0', '\n');
  }
  return parts.empty() ? std::nullopt : std::optional(join_ptx(parts));
}

std::vector<std::string> cubin_variable_names(ByteView cubin) {
  return symbol_names(cubin, is_variable);
}

std::vector<std::string> cubin_kernel_names(ByteView cubin) {
  return symbol_names(cubin, is_kernel);
}

}  // namespace lockstep::module
