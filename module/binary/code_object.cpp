#include "module/binary/code_object.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/joined.h"
#include "module/binary/code_object_note.h"
#include "module/binary/elf.h"
#include "module/binary/offload_bundle.h"

namespace lockstep::module {
namespace {

constexpr uint16_t amdgpu_machine = 0xe0;
constexpr uint16_t shared_object_type = 3;
constexpr uint32_t note_section_type = 7;
constexpr uint32_t dynamic_symbols_type = 11;
constexpr uint32_t metadata_note_type = 32;

struct Target {
  uint8_t number;  ///< The low byte of the ELF header's flags.
  std::string_view name;
  std::string_view family;  ///< The generic target whose code it also runs.
};

// clang-format off
constexpr Target targets[] = {
    {0x51, "gfx9-generic"}, {0x2c, "gfx900", "gfx9-generic"}, {0x2d, "gfx902", "gfx9-generic"},
    {0x2e, "gfx904", "gfx9-generic"}, {0x2f, "gfx906", "gfx9-generic"}, {0x31, "gfx909", "gfx9-generic"},
    {0x32, "gfx90c", "gfx9-generic"}, {0x30, "gfx908"}, {0x3f, "gfx90a"},
    {0x5f, "gfx9-4-generic"}, {0x4c, "gfx942", "gfx9-4-generic"}, {0x4f, "gfx950", "gfx9-4-generic"},
    {0x52, "gfx10-1-generic"}, {0x33, "gfx1010", "gfx10-1-generic"}, {0x34, "gfx1011", "gfx10-1-generic"},
    {0x35, "gfx1012", "gfx10-1-generic"}, {0x42, "gfx1013", "gfx10-1-generic"},
    {0x53, "gfx10-3-generic"}, {0x36, "gfx1030", "gfx10-3-generic"}, {0x37, "gfx1031", "gfx10-3-generic"},
    {0x38, "gfx1032", "gfx10-3-generic"}, {0x39, "gfx1033", "gfx10-3-generic"},
    {0x3e, "gfx1034", "gfx10-3-generic"}, {0x3d, "gfx1035", "gfx10-3-generic"},
    {0x45, "gfx1036", "gfx10-3-generic"},
    {0x54, "gfx11-generic"}, {0x41, "gfx1100", "gfx11-generic"}, {0x46, "gfx1101", "gfx11-generic"},
    {0x47, "gfx1102", "gfx11-generic"}, {0x44, "gfx1103", "gfx11-generic"}, {0x43, "gfx1150", "gfx11-generic"},
    {0x4a, "gfx1151", "gfx11-generic"}, {0x55, "gfx1152", "gfx11-generic"}, {0x58, "gfx1153", "gfx11-generic"},
    {0x59, "gfx12-generic"}, {0x48, "gfx1200", "gfx12-generic"}, {0x4e, "gfx1201", "gfx12-generic"},
    {0x49, "gfx1250"}, {0x5a, "gfx1251"}};
// clang-format on

const Target* find_target(std::string_view name) {
  const Target* found = std::ranges::find(targets, name, &Target::name);
  return found == std::end(targets) ? nullptr : found;
}

/// A loader goes by the header's number. The note names a target that is newer than the table.
std::string target_name(const ElfHeader& header, const std::string& noted) {
  const auto number = static_cast<uint8_t>(header.flags);
  const Target* found = std::ranges::find(targets, number, &Target::number);
  if (found != std::end(targets)) return std::string(found->name);
  return noted.empty() || find_target(noted) != nullptr ? fmt::format("unknown target {:#04x}", number)
                                                        : noted;
}

/// Whether a generic target's name begins a chip's, as "gfx10-3-generic" does "gfx1036".
bool names_family_of(std::string_view target, std::string_view chip) {
  constexpr std::string_view suffix = "-generic";
  if (!target.ends_with(suffix)) return false;
  std::string start(target.substr(0, target.size() - suffix.size()));
  std::erase(start, '-');
  return chip.starts_with(start);
}

bool is_amdgpu_elf(ByteView image) {
  if (image.size() < sizeof(ElfHeader)) return false;
  const auto header = load<ElfHeader>(image.data());
  return header.magic == elf_magic && header.machine == amdgpu_machine;
}

/// Linking several objects leaves a note of each.
MetadataNote read_notes(const ElfFile& elf) {
  struct NoteHeader {
    uint32_t owner_size, size, type;
  };
  const uint32_t section = elf.find(note_section_type);
  const ByteView notes = section == 0 ? ByteView{} : elf.contents(section);
  MetadataNote all;
  bool described = false;
  for (uint64_t at = 0; at < notes.size();) {
    const auto note = elf.element<NoteHeader>(notes.subspan(at), 0);
    const std::string_view owner = as_text(elf.slice(notes, at + sizeof note, note.owner_size));
    at += sizeof note + round_up(note.owner_size, 4);
    const ByteView body = elf.slice(notes, at, note.size);
    at += round_up(note.size, 4);
    if (note.type != metadata_note_type || !owner.starts_with("AMDGPU")) continue;
    described = true;
    MetadataNote one = read_metadata_note(body);
    if (all.target.empty()) all.target = std::move(one.target);
    for (CodeObject::Kernel& kernel : one.kernels) all.kernels.push_back(std::move(kernel));
  }
  if (!described) fail("the code object has no metadata note: it is damaged, or older than version 3");
  return all;
}

std::vector<CodeObject::Variable> read_variables(const ElfFile& elf, uint64_t file_size) {
  const uint32_t table = elf.find(dynamic_symbols_type);
  if (table == 0) return {};
  const ByteView symbols = elf.contents(table);
  const ByteView strings = elf.contents(elf.section(table).link);
  std::vector<CodeObject::Variable> variables;
  uint64_t total = 0;
  for (uint64_t i = 0; i < symbols.size() / sizeof(ElfSymbol); ++i) {
    const auto symbol = elf.element<ElfSymbol>(symbols, i);
    if ((symbol.info & 0xf) != ElfSymbol::object || symbol.section == ElfSymbol::undefined ||
        symbol.section >= ElfSymbol::first_reserved) {
      continue;
    }
    const std::string_view name = elf.string_at(strings, symbol.name);
    const ElfSection home = elf.section(symbol.section);
    const ByteView initial =
        home.type == ElfSection::no_bits
            ? ByteView{}
            : elf.slice(elf.contents(symbol.section), symbol.value - home.address, symbol.size);
    total += name.size() + initial.size();
    if (total > 4 * file_size) fail("the code object's variables are larger than the file");
    // Kernel descriptors, and the compiler's mark of a translation unit.
    if (name.ends_with(".kd") || name.starts_with("__hip_cuid_")) continue;
    variables.push_back({std::string(name), symbol.size, Bytes(initial.begin(), initial.end())});
  }
  return variables;
}

CodeObject read_elf(Bytes bytes) {
  const ElfFile elf(bytes, amdgpu_machine, "AMDGPU code object");
  if (elf.header().type != shared_object_type) fail("the code object has been compiled but not linked");
  MetadataNote note = read_notes(elf);
  return {.target = target_name(elf.header(), note.target),
          .kernels = std::move(note.kernels),
          .variables = read_variables(elf, bytes.size()),
          .elf = std::move(bytes)};
}

template <class Item>
const Item* find_named(const std::vector<Item>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  return found == items.end() ? nullptr : &*found;
}

}  // namespace

const CodeObject::Kernel* CodeObject::find_kernel(std::string_view name) const {
  return find_named(kernels, name);
}

const CodeObject::Variable* CodeObject::find_variable(std::string_view name) const {
  return find_named(variables, name);
}

bool is_code_object(ByteView image) {
  return is_amdgpu_elf(image) || is_offload_bundle(image);
}

std::vector<CodeObject> read_code_objects(ByteView image) {
  if (!is_code_object(image)) fail("the file is not an AMDGPU code object or an offload bundle");
  if (is_amdgpu_elf(image)) return {read_elf(Bytes(image.begin(), image.end()))};
  std::vector<CodeObject> objects;
  for (Bytes& entry : read_offload_bundle(image)) {
    if (is_amdgpu_elf(entry)) objects.push_back(read_elf(std::move(entry)));
  }
  if (objects.empty()) fail("the offload bundle holds no AMDGPU code object");
  return objects;
}

std::string without_features(std::string_view architecture) {
  return std::string(architecture.substr(0, architecture.find(':')));
}

bool target_runs_on(std::string_view target, std::string_view architecture) {
  const std::string chip = without_features(architecture);
  if (target == chip) return !target.empty();
  const Target* known = find_target(chip);
  return known != nullptr && find_target(target) != nullptr ? target == known->family
                                                            : names_family_of(target, chip);
}

CodeObject read_code_object(ByteView image, std::string_view architecture) {
  std::vector<CodeObject> objects = read_code_objects(image);
  const std::string chip = without_features(architecture);
  if (const auto own = std::ranges::find(objects, chip, &CodeObject::target); own != objects.end()) {
    return std::move(*own);
  }
  // Of two families, the narrower has the longer name.
  const auto fit = [&](const CodeObject& object) {
    return target_runs_on(object.target, chip) ? object.target.size() : 0;
  };
  if (const auto best = std::ranges::max_element(objects, {}, fit); fit(*best) != 0) return std::move(*best);
  fail<Unsupported>("the code object is for {}, but the device is {}",
                    joined(objects, ", ", &CodeObject::target), chip);
}

}  // namespace lockstep::module
