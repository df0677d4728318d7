// What each instruction does with the values that the analysis follows.

#include <algorithm>
#include <unordered_map>

#include "module/analysis/flow_analysis.h"

namespace lockstep::module::flow {
namespace {

using ptx::Operand;
using ptx::OperandKind;

/// The bytes of `bits` that are all ones; nothing if one is neither that nor zero.
std::optional<ByteMask> byte_mask(uint64_t bits) {
  ByteMask mask = 0;
  for (int i = 0; i < 8; ++i) {
    const auto byte = static_cast<uint8_t>(bits >> 8 * i);
    if (byte != 0 && byte != 0xff) return std::nullopt;
    if (byte != 0) mask |= 1 << i;
  }
  return mask;
}

/// A count of bits as one of bytes, if it is whole and at most a word.
std::optional<int> in_bytes(std::optional<uint64_t> bits) {
  return bits && *bits % 8 == 0 && *bits <= 64 ? std::optional(static_cast<int>(*bits / 8)) : std::nullopt;
}

std::span<const Operand> lanes(const Operand& operand) {
  return operand.kind == OperandKind::vector ? std::span(operand.elements) : std::span(&operand, 1);
}

std::vector<ptx::Type> types_of(const ptx::Instruction& instruction) {
  std::vector<ptx::Type> types;
  for (const std::string& modifier : instruction.modifiers) {
    if (const auto type = ptx::find_type(modifier)) types.push_back(*type);
  }
  return types;
}

}  // namespace

const Operand& Analysis::operand(size_t index) const {
  static const Operand missing;
  return index < instruction_->operands.size() ? instruction_->operands[index] : missing;
}

std::optional<uint64_t> Analysis::constant(size_t index) const {
  return operand(index).kind == OperandKind::integer ? std::optional(operand(index).value) : std::nullopt;
}

uint32_t Analysis::type_bytes() const {
  const std::vector<ptx::Type> types = types_of(*instruction_);
  return types.empty() ? 0 : types.back().bytes;
}

bool Analysis::is_integer() const {
  const std::vector<ptx::Type> types = types_of(*instruction_);
  return !types.empty() && std::ranges::all_of(types, [](ptx::Type type) {
    return type.kind <= ptx::TypeKind::signed_integer && type.bytes <= 8;
  });
}

bool Analysis::in_space(std::string_view space) const {
  return std::ranges::any_of(instruction_->modifiers,
                             [&](const std::string& modifier) { return modifier.starts_with(space); });
}

Value Analysis::from_unknown_memory(uint32_t size) const {
  Value value{{{loaded, low_bytes(size)}}};
  if (size == 8)
    value.pieces[load_site(frame_->first_site + (instruction_ - frame_->function->body.data()))] = whole;
  return value;
}

void Analysis::consume(const Value& value) {
  findings_.used_as_number(value);
  memory_.escape(value);
}

void Analysis::lose(const Value& value) {
  findings_.lost_track_of(value);
  memory_.escape(value);
}

Value Analysis::dereference(const Operand& address) {
  const Value base = value_of(address.elements[0]);
  // Shared, local and parameter addresses are offsets in a window, the same on every run.
  if (in_space("global") || !(in_space("shared") || in_space("local") || in_space("param"))) {
    const std::string& opcode = instruction_->opcode;
    findings_.accessed_through(base, opcode != "st", opcode != "ld" && opcode != "ldu");
    const bool is_short = address.elements[0].kind == OperandKind::reg &&
                          frame_->function->registers[address.elements[0].reg].type.bytes < 8;
    if (!is_short && base.places.empty() && base.words().empty()) findings_.found_stray_address();
  } else {
    findings_.used_as_number(base);
  }
  return base.plus(static_cast<int64_t>(address.value));
}

void Analysis::step() {
  using Handler = bool (Analysis::*)();
  static const std::unordered_map<std::string_view, Handler> handlers{
      {"mov", &Analysis::move},
      {"shfl", &Analysis::move},
      {"cvt", &Analysis::convert},
      {"cvta", &Analysis::convert_address},
      {"mapa", &Analysis::convert_address},
      {"isspacep", &Analysis::convert_address},
      {"add", &Analysis::add},
      {"sub", &Analysis::subtract},
      {"mad", &Analysis::multiply_add},
      {"setp", &Analysis::compare},
      {"set", &Analysis::compare},
      {"selp", &Analysis::select},
      {"slct", &Analysis::select},
      {"min", &Analysis::select},
      {"max", &Analysis::select},
      {"and", &Analysis::bitwise},
      {"or", &Analysis::bitwise},
      {"shl", &Analysis::shift},
      {"shr", &Analysis::shift},
      {"bfi", &Analysis::bit_field},
      {"bfe", &Analysis::bit_field},
      {"prmt", &Analysis::permute},
      {"ld", &Analysis::load},
      {"ldu", &Analysis::load},
      {"st", &Analysis::store},
      {"atom", &Analysis::atomic},
      {"tex", &Analysis::access_image},
      {"tld4", &Analysis::access_image},
      {"txq", &Analysis::access_image},
      {"suld", &Analysis::access_image},
      {"sust", &Analysis::access_image},
      {"sured", &Analysis::access_image},
      {"suq", &Analysis::access_image}};
  if (instruction_->opcode == "call") return call();
  const auto handler = handlers.find(instruction_->opcode);
  if (handler == handlers.end() || !(this->*handler->second)()) other();
}

bool Analysis::move() {
  const uint32_t size = type_bytes();
  if (size == 0 || size > 8) return false;
  Value value;
  const auto from = lanes(operand(1));
  for (size_t i = 0; i < from.size(); ++i) {
    const size_t part = size / from.size();
    value.join(value_of(from[i]).masked(low_bytes(part)).shifted(static_cast<int>(i * part)));
  }
  const auto to = lanes(operand(0));
  if (in_space("v") || to.size() > size || from.size() > size) return false;
  for (size_t i = 0; i < to.size(); ++i) {
    const size_t part = size / to.size();
    assign(to[i], value.shifted(-static_cast<int>(i * part)).masked(low_bytes(part)));
  }
  for (size_t i = 2; i < instruction_->operands.size(); ++i) consume(source(i));
  return true;
}

bool Analysis::convert() {
  const std::vector<ptx::Type> types = types_of(*instruction_);
  if (!is_integer() || types.size() != 2 || instruction_->has("sat")) return false;
  assign(operand(0), source(1).masked(low_bytes(std::min(types[0].bytes, types[1].bytes))));
  return true;
}

bool Analysis::convert_address() {
  Value value = source(1);
  const bool in_window = instruction_->opcode == "cvta" && !instruction_->has("to") && !in_space("global");
  if (in_window) {
    findings_.used_as_number(value);
    value.pieces.clear();
  } else {
    findings_.used_as_address(value);
  }
  if (value.places.empty()) value.pieces[anchor] = whole;
  assign(operand(0), value);
  consume(source(2));
  return true;
}

bool Analysis::add() {
  if (!is_integer() || instruction_->has("cc")) return false;
  const Value operands[] = {source(1), source(2)};
  const auto is_pointer = [&](int i) { return operands[i].is_anchored() || !operands[i].places.empty(); };
  for (const int i : {0, 1}) {
    if (is_pointer(1 - i) && !is_pointer(i)) {
      consume(operands[i]);
    } else {
      findings_.added_to(operands[i]);
      assign(operand(0), operands[i].plus(constant(2 - i)));
    }
  }
  return true;
}

bool Analysis::subtract() {
  if (!is_integer() || instruction_->has("cc")) return false;
  const Value first = source(1), second = source(2);
  findings_.related(first, second);
  memory_.escape(second);
  // The difference of two pointers is a number.
  if (!second.is_anchored())
    assign(operand(0), first.plus(constant(2) ? std::optional(0 - *constant(2)) : std::nullopt));
  return true;
}

bool Analysis::multiply_add() {
  if (!is_integer() || instruction_->has("cc")) return false;
  consume(source(1) | source(2));
  findings_.added_to(source(3));
  assign(operand(0), source(3).plus(std::nullopt));
  return true;
}

bool Analysis::compare() {
  if (!is_integer()) return false;
  findings_.related(source(1), source(2));
  return true;
}

bool Analysis::select() {
  const bool is_extreme = instruction_->opcode == "min" || instruction_->opcode == "max";
  if (is_extreme && (type_bytes() != 8 || !compare())) return false;
  assign(operand(0), source(1));
  assign(operand(0), source(2));
  consume(source(3));
  return true;
}

bool Analysis::bitwise() {
  if (!is_integer()) return false;
  const std::optional<uint64_t> bits = constant(2) ? constant(2) : constant(1);
  const Value value = source(1) | source(2);
  if (instruction_->opcode == "or" && !bits) {
    Value joined{value.pieces, value.plus(std::nullopt).places};
    assign(operand(0), joined);
  } else if (instruction_->opcode == "or") {
    findings_.added_to(value);
    assign(operand(0), memory_.with_bits(value, *bits));
  } else if (!bits || (type_bytes() == 8 && *bits >> 24 == UINT64_MAX >> 24)) {
    // Rounding an address down. With a mask that is not known, it may as well be arithmetic.
    bits ? findings_.added_to(value) : findings_.used_as_number(value);
    Value rounded = value.plus(std::nullopt);
    if (!bits) rounded.pieces.erase(anchor);
    assign(operand(0), rounded);
  } else if (const auto mask = byte_mask(*bits)) {
    assign(operand(0), Value{value.masked(*mask).pieces, value.plus(std::nullopt).places});
  } else {
    return false;
  }
  return true;
}

bool Analysis::shift() {
  const std::optional<int> bytes = in_bytes(constant(2));
  if (!bytes) return false;
  memory_.escape(source(1));
  const int direction = instruction_->opcode == "shl" ? 1 : -1;
  assign(operand(0), source(1).shifted(direction * *bytes));
  return true;
}

bool Analysis::bit_field() {
  const bool inserts = instruction_->opcode == "bfi";
  const std::optional<int> start = in_bytes(constant(inserts ? 3 : 2)),
                           length = in_bytes(constant(inserts ? 4 : 3));
  if (!start || !length) return false;
  const ByteMask field = low_bytes(*length);
  if (inserts) {
    assign(operand(0), source(1).masked(field).shifted(*start) | source(2).masked(~(field << *start)));
  } else {
    assign(operand(0), source(1).shifted(-*start).masked(field));
  }
  return true;
}

bool Analysis::permute() {
  const std::optional<uint64_t> selectors = constant(3);
  if (!selectors || instruction_->modifiers.size() != 1 || (*selectors & 0x8888) != 0) return false;
  const Value both = source(1).masked(low_bytes(4)) | source(2).shifted(4);
  for (int i = 0; i < 4; ++i) {
    const int from = static_cast<int>(*selectors >> 4 * i & 7);
    assign(operand(0), both.masked(1 << from).shifted(i - from));
  }
  return true;
}

bool Analysis::load() {
  const uint32_t size = type_bytes();
  if (operand(1).kind != OperandKind::address || size == 0 || size > 8) return false;
  Value address = dereference(operand(1));
  const bool elsewhere = address.places.empty() || !address.pieces.empty();
  for (const Operand& lane : lanes(operand(0))) {
    assign(lane, memory_.read(address, size));
    if (elsewhere) assign(lane, from_unknown_memory(size));
    address = address.plus(size);
  }
  consume(source(2));
  return true;
}

bool Analysis::store() {
  const uint32_t size = type_bytes();
  if (operand(0).kind != OperandKind::address || size == 0 || size > 8 || in_space("async")) return false;
  Value address = dereference(operand(0));
  const bool elsewhere = address.places.empty() || !address.pieces.empty();
  for (const Operand& lane : lanes(operand(1))) {
    const Value value = value_of(lane).masked(low_bytes(size));
    memory_.write(address, size, value);
    address = address.plus(size);
    if (!elsewhere) continue;
    memory_.escape(value);
    in_space("shared") ? findings_.lost_track_of(value) : findings_.stored(value);
  }
  consume(source(2));
  return true;
}

bool Analysis::atomic() {
  if (operand(1).kind != OperandKind::address || type_bytes() > 8) return false;
  memory_.escape(dereference(operand(1)));
  const Value value = source(2) | source(3);
  memory_.escape(value);
  if (!instruction_->has("exch") && !instruction_->has("cas")) {
    findings_.used_as_number(value);
  } else {
    in_space("shared") ? findings_.lost_track_of(value) : findings_.stored(value);
  }
  if (type_bytes() != 0) assign(operand(0), from_unknown_memory(type_bytes()));
  return true;
}

bool Analysis::access_image() {
  const bool writes = operand(0).kind == OperandKind::address;
  const Operand& image = operand(writes ? 0 : 1);
  if (image.kind != OperandKind::address) return false;
  for (size_t i = 0; i < image.elements.size(); ++i) {
    const bool is_coordinate = i != 0 && i + 1 == image.elements.size();
    is_coordinate ? consume(value_of(image.elements[i]))
                  : findings_.used_as_handle(value_of(image.elements[i]), instruction_->opcode != "sust");
  }
  if (writes) {
    findings_.stored(source(1));
    memory_.escape(source(1));
  } else {
    for (const Operand& lane : lanes(operand(0))) assign(lane, from_unknown_memory(8));
  }
  for (size_t i = 2; i < instruction_->operands.size(); ++i) consume(source(i));
  return true;
}

/// Arithmetic, and all that has no handler.
void Analysis::other() {
  const std::vector<Operand>& operands = instruction_->operands;
  const std::string& opcode = instruction_->opcode;
  const bool touches_memory =
      std::ranges::any_of(operands, [](const Operand& given) { return given.kind == OperandKind::address; });
  // Addresses can pass through 128-bit registers, through vectors, and through carries between halves.
  const bool may_pass_on = type_bytes() == 16 || opcode == "mov" || instruction_->has("cc") ||
                           opcode == "addc" || opcode == "subc" || opcode == "madc";
  const bool has_result =
      operands.size() > 1 && opcode != "brx" && !(opcode.starts_with("bar") && !instruction_->has("red"));
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].kind == OperandKind::address) {
      memory_.escape(dereference(operands[i]));
      for (const Operand& coordinate : std::span(operands[i].elements).subspan(1))
        consume(value_of(coordinate));
    } else if (i == 0 && has_result) {
      if (touches_memory || may_pass_on) assign(operands[0], from_unknown_memory(8));
    } else {
      const Value value = value_of(operands[i]);
      may_pass_on || (touches_memory && opcode != "red" && !value.words().empty()) ? lose(value)
                                                                                   : consume(value);
    }
  }
}

}  // namespace lockstep::module::flow
