#include "tools/dump/fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace lockstep::tools {
namespace {

namespace ptx = module::ptx;
using enum image::Element;
using Kind = Field::Kind;

/// A run of zeros that is this long is one field.
constexpr uint32_t least_zeros = 16;

Field number(image::Element element, bool is_guess = false) {
  return {.size = element_bytes(element), .element = element, .is_guess = is_guess};
}

/// Small integers are mostly unsigned, and larger ones signed.
image::Element integer_of(uint32_t size) {
  return size == 1 ? u8 : size == 2 ? u16 : size == 4 ? i32 : i64;
}

/// Compilers declare every integer as unsigned, and move a struct's floats as they like.
std::optional<Field> number_of(const ptx::Type& type, bool is_declaration) {
  const uint32_t size = type.bytes;
  if (!std::has_single_bit(size) || size > 8) return std::nullopt;
  if (type.kind == ptx::TypeKind::floating && size > 1)
    return number(size == 2 ? f16 : size == 4 ? f32 : f64);
  if (type.kind == ptx::TypeKind::signed_integer)
    return number(size == 1 ? i8 : size == 2 ? i16 : integer_of(size));
  return number(integer_of(size), !is_declaration || type.kind == ptx::TypeKind::bits);
}

uint64_t bits_of(const Field& field, ByteView block) {
  uint64_t bits = 0;
  std::memcpy(&bits, &block[field.offset], std::min<size_t>(field.size, sizeof bits));
  return bits;
}

bool looks_like_double(uint64_t bits) {
  const double size = std::abs(std::bit_cast<double>(bits));
  return size >= 1e-12 && size <= 1e12;
}

/// A guess is a float if all of its values but zeros look like one.
void settle_guess(Field& field, std::span<const Bytes> blocks) {
  bool has_float = false;
  for (const Bytes& block : blocks) {
    const uint64_t bits = bits_of(field, block);
    if (bits == 0) continue;
    if (!(field.size == 8 ? looks_like_double(bits) : looks_like_float(static_cast<uint32_t>(bits)))) return;
    has_float = true;
  }
  if (has_float) field.element = field.size == 8 ? f64 : f32;
}

/// For bytes that nothing gives a type. At least one, and at most `room`, are taken.
Field guess_field(uint32_t offset, uint32_t room, uint32_t parameter_size, std::span<const Bytes> blocks) {
  uint32_t zeros = 0;
  const auto is_zero = [&](const Bytes& block) { return block[offset + zeros] == 0; };
  while (zeros < room && std::ranges::all_of(blocks, is_zero)) ++zeros;
  if (zeros >= least_zeros)
    return {.size = zeros == room ? zeros : zeros - (offset + zeros) % 4, .kind = Kind::zeros};
  const auto is_one_number = [&](const Bytes& block) {
    const auto value = load<int64_t>(&block[offset]);
    return value >> 32 == 0 || value >> 32 == -1;
  };
  if (room == 8 && parameter_size == 8 && std::ranges::all_of(blocks, is_one_number))
    return number(i64, true);
  return number(integer_of(room >= 4 && offset % 4 == 0 ? 4 : room >= 2 && offset % 2 == 0 ? 2 : 1), true);
}

}  // namespace

const char* to_string(Field::Kind kind) {
  return std::array{"number", "address", "texture", "surface", "tensor_map", "zeros"}.at(
      static_cast<size_t>(kind));
}

bool looks_like_float(uint32_t bits) {
  const float size = std::abs(std::bit_cast<float>(bits));
  return size >= 1e-9F && size <= 1e12F;
}

std::string describe_value(const Field& field, ByteView block) {
  if (field.kind == Kind::zeros) return fmt::format("{} zero bytes", field.size);
  const uint64_t bits = bits_of(field, block);
  if (field.kind != Kind::number) return bits == 0 ? "null" : fmt::format("{:#x}", bits);
  if (field.element == u64) return std::to_string(bits);
  if (field.element == i64) return std::to_string(static_cast<int64_t>(bits));
  const double value = channel_value(field.element, &block[field.offset], 0);
  if (!is_floating(field.element)) return std::to_string(static_cast<int64_t>(value));
  std::string text =
      field.element == f64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
  if (text.find_first_not_of("-0123456789") == std::string::npos) text += ".0";
  return field.is_guess ? fmt::format("{} ({:#x})", text, bits) : text;
}

ParameterTypes::ParameterTypes(const trace::Kernel& kernel, const ptx::Function* declared,
                               const module::KernelUse* use)
    : parameters_(kernel.parameters) {
  if (const auto signature = signature_of(kernel.name);
      signature && signature->parameters.size() == parameters_.size())
    add_signature(*signature);
  if (declared == nullptr || declared->parameters.size() != parameters_.size()) return;
  for (uint32_t nth = 0; nth < parameters_.size(); ++nth) {
    const ptx::Variable& parameter = declared->parameters[nth];
    const std::optional<Field> whole = number_of(parameter.type, true);
    if (whole && whole->size == parameter.size && !whole->is_guess) add(nth, 0, *whole);
  }
  add_loads(*declared);
  if (use == nullptr) return;
  for (auto& [offset, field] : known_) {
    const auto word = use->words.find(offset);
    if (word != use->words.end() && word->second.address && field.size == 8 && !is_floating(field.element))
      field.kind = Kind::address;
  }
}

/// The first to speak of an offset is believed.
void ParameterTypes::add(uint32_t parameter, uint64_t offset, Field field) {
  const auto [start, size] = parameters_[parameter];
  if (fits(offset, field.size, size)) known_.emplace(start + offset, field);
}

void ParameterTypes::add_signature(const Signature& signature) {
  for (uint32_t nth = 0; nth < parameters_.size(); ++nth) {
    const ParameterType& type = signature.parameters[nth];
    if (type.is_pointer()) {
      add(nth, 0, {.size = 8, .kind = Kind::address});
    } else if (const auto value = find_value_type(type.base);
               value && value->size() == parameters_[nth].size) {
      for (uint32_t lane = 0; lane < value->lanes; ++lane)
        add(nth, lane * element_bytes(value->element), number(value->element));
    }
  }
}

void ParameterTypes::add_loads(const ptx::Function& declared) {
  std::map<uint32_t, uint32_t> pointers;  // The registers that hold the address of a parameter.
  const auto parameter_at = [&](const ptx::Operand& base) -> std::optional<uint32_t> {
    if (base.kind == ptx::OperandKind::symbol && base.symbol.kind == ptx::SymbolKind::parameter &&
        base.value == 0)
      return base.symbol.index;
    if (base.kind == ptx::OperandKind::reg && pointers.contains(base.reg)) return pointers.at(base.reg);
    return std::nullopt;
  };
  for (const ptx::Instruction& instruction : declared.body) {
    if (instruction.operands.size() != 2 || instruction.modifiers.empty()) continue;
    const ptx::Operand& to = instruction.operands[0];
    const ptx::Operand& from = instruction.operands[1];
    if (const auto moved = parameter_at(from);
        moved && instruction.opcode == "mov" && to.kind == ptx::OperandKind::reg)
      pointers[to.reg] = *moved;
    if (instruction.opcode != "ld" || from.kind != ptx::OperandKind::address || from.elements.empty())
      continue;
    const std::optional<uint32_t> parameter = parameter_at(from.elements[0]);
    const std::optional<ptx::Type> type = ptx::find_type(instruction.modifiers.back());
    const std::optional<Field> field = type ? number_of(*type, false) : std::nullopt;
    if (!parameter || !field) continue;
    for (size_t lane = 0; lane < std::max<size_t>(to.elements.size(), 1); ++lane)
      add(*parameter, from.value + lane * field->size, *field);
  }
}

std::vector<Field> ParameterTypes::fields(const std::map<uint32_t, Kind>& references,
                                          std::span<const Bytes> blocks) const {
  std::vector<Field> fields;
  uint32_t at = 0;
  for (uint32_t nth = 0; nth < parameters_.size(); ++nth) {
    const auto [start, size] = parameters_[nth];
    const uint32_t end = start + size;
    const auto next_in = [&](const auto& by_offset) {
      const auto next = by_offset.upper_bound(at);
      return next == by_offset.end() ? end : std::min(next->first, end);
    };
    for (at = std::max(at, start); at < end; at += fields.back().size) {
      const auto reference = references.find(at);
      const auto known = known_.find(at);
      Field field;
      if (reference != references.end() && end - at >= 8) {
        const bool is_map = reference->second == Kind::tensor_map && end - at >= trace::tensor_map_size;
        field = {.size = is_map ? trace::tensor_map_size : 8, .kind = reference->second};
      } else if (known != known_.end() && known->second.size <= next_in(references) - at) {
        field = known->second;
      } else {
        field = guess_field(at, std::min(next_in(references), next_in(known_)) - at, size, blocks);
      }
      field.parameter = nth;
      field.offset = at;
      if (field.kind == Kind::number && field.is_guess && field.size >= 4) settle_guess(field, blocks);
      fields.push_back(field);
    }
  }
  return fields;
}

}  // namespace lockstep::tools
