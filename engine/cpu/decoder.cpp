#include "engine/cpu/decoder.h"

#include <algorithm>

#include "engine/common/measured_gpu.h"
#include "engine/cpu/code_order.h"
#include "engine/cpu/instructions/calls.h"
#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/observe/hooks.h"
#include "engine/cpu/perturb/origins.h"
#include "engine/cpu/perturb/races.h"
#include "engine/cpu/perturb/scheduling.h"
#include "engine/cpu/special_registers.h"

namespace lockstep::engine::cpu {
namespace {

using ptx::OperandKind;

constexpr std::pair<std::string_view, Type> type_names[] = {
    {"pred", types::pred},
    {"b8", {Type::bits, 1}},
    {"b16", types::b16},
    {"b32", types::b32},
    {"b64", types::b64},
    {"u8", {Type::unsigned_integer, 1}},
    {"u16", {Type::unsigned_integer, 2}},
    {"u32", types::u32},
    {"u64", types::u64},
    {"s8", {Type::signed_integer, 1}},
    {"s16", {Type::signed_integer, 2}},
    {"s32", types::s32},
    {"s64", {Type::signed_integer, 8}},
    {"f16", types::f16},
    {"f16x2", types::f16x2},
    {"f32", types::f32},
    {"f64", types::f64},
    {"bf16", types::bf16},
    {"bf16x2", types::bf16x2},
    {"tf32", types::tf32},
    {"e4m3x2", types::e4m3x2},
    {"e5m2x2", types::e5m2x2},
};

}  // namespace

Program decode_kernel(const LoadedModule& module, const std::string& name, const Conditions& conditions) {
  const ptx::Function* kernel = module.tree().find_function(name);
  if (kernel == nullptr || !kernel->is_kernel || !kernel->defined)
    fail<Unsupported>("the module's PTX has no kernel {}", name);
  try {
    for (const ptx::Directive& directive : kernel->directives) {
      if (directive.name == "reqnctapercluster" || directive.name == "explicitcluster") {
        fail<Unsupported>("clusters are not supported");
      }
    }
    Linker linker(module, *kernel, conditions);
    for (uint32_t routine = 0; routine < linker.program().routines.size(); ++routine) {
      Decoder(linker, routine).decode_routine();
    }
    return std::move(linker.program());
  } catch (const Unsupported& error) {
    fail<Unsupported>("kernel {}: {}", name, error.what());
  }
}

Decoder::Decoder(Linker& linker, uint32_t routine)
    : linker_(linker),
      routine_(routine),
      ops_(linker.program().ops),
      assembler_(linker.function(routine),
                 !linker.module().tree().debug && !linker.conditions().has_any(observing::unfused)) {}

void Decoder::decode_routine() {
  const ptx::Function& function = linker_.function(routine_);
  const ptx::Instruction final_return{
      .opcode = "ret", .line = function.body.empty() ? function.line : function.body.back().line};
  const ptx::Instruction heading{.opcode = "func", .line = function.line};
  linker_.program().routines[routine_].entry = ops_.size();
  instruction_ = &heading;
  receive_parameters(*this);
  if (assembler_.sums_read_products()) linker_.program().approximations.insert("the fusing of mul and add");

  Origins origins(*this);
  const bool finds_overruns = linker_.conditions().has_any(Conditions::global_bounds);
  const std::vector<uint32_t> order = order_code(function);
  std::vector<size_t> starts(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    const uint32_t index = order[i];
    starts[index] = ops_.size();
    const bool is_observed =
        index < function.body.size() && linker_.conditions().has_any(observing::instructions);
    if (is_observed) observe_before(*this, index);
    decode(index < function.body.size() ? function.body[index] : final_return,
           finds_overruns ? &origins : nullptr);
    if (is_observed) observe_after(*this, index);
    if (falls_through(*instruction_) && (i + 1 == order.size() || order[i + 1] != index + 1))
      jump_to(index + 1);
  }
  for (const auto& [op, index] : jumps_) ops_[op].immediate = starts.at(index);
}

void Decoder::decode(const ptx::Instruction& instruction, Origins* origins) {
  instruction_ = &instruction;
  modifiers_.assign(instruction.modifiers.begin(), instruction.modifiers.end());
  operands_taken_.assign(instruction.operands.size(), false);
  temporaries_used_ = {};
  fresh_result_.reset();
  const Definition definition = find_definition(instruction);
  if (definition == nullptr) {
    fail<Unsupported>("PTX line {}, column {}: {}: the instruction is not supported", instruction.line,
                      instruction.column, instruction.mnemonic());
  }

  const size_t first_op = ops_.size();
  add_scheduling_points(*this);
  if (origins != nullptr) origins->before_instruction();
  definition(*this);
  if (instruction.has("approx") || instruction.has("full")) approximate_elsewhere();
  for (const auto& [target, value, type] : std::exchange(pending_writes_, {})) write(*target, value, type);
  if (!modifiers_.empty()) refuse(fmt::format(".{} is not supported here", modifiers_[0]));
  if (std::ranges::count(operands_taken_, false) != 0)
    refuse(fmt::format("{} operands are not supported here", operand_count()));
  if (origins != nullptr) origins->after_instruction();
  Races::watch_signals(*this);
  if (instruction.guard) apply_guard(first_op);
}

void Decoder::apply_guard(size_t first_op) {
  const ptx::Operand predicate{.kind = OperandKind::reg, .reg = instruction_->guard->reg};
  Value guard = register_of(predicate, types::pred);
  if (ops_.size() > first_op + 1) {
    // One of the operations may write the predicate, so they all obey a copy.
    guard = apply([](uint32_t value) { return value; }, guard);
    for (auto jump = jumps_.rbegin(); jump != jumps_.rend() && jump->first >= first_op; ++jump) ++jump->first;
    std::rotate(ops_.begin() + static_cast<ptrdiff_t>(first_op++), ops_.end() - 1, ops_.end());
  }
  for (size_t i = first_op; i < ops_.size(); ++i) {
    ops_[i].guard = guard.slot;
    ops_[i].guard_flip = instruction_->guard->negated ? all_lanes : 0;
  }
}

void Decoder::refuse(const std::string& why) const {
  fail<Unsupported>("PTX line {}, column {}: unsupported form of {}: {}", instruction_->line,
                    instruction_->column, instruction_->mnemonic(), why);
}

void Decoder::approximate() {
  linker_.program().approximations.insert(instruction_->mnemonic());
}

void Decoder::approximate_elsewhere() {
  linker_.program().approximations.insert(on_other_gpus(instruction_->mnemonic()));
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::optional<uint32_t> Decoder::take_one_of(std::initializer_list<std::string_view> choices) {
  for (uint32_t i = 0; i < choices.size(); ++i) {
    if (take(choices.begin()[i])) return i;
  }
  return std::nullopt;
}

uint32_t Decoder::require_one_of(std::initializer_list<std::string_view> choices) {
  if (const auto choice = take_one_of(choices)) return *choice;
  std::string names;
  for (const std::string_view choice : choices)
    names += fmt::format("{}.{}", names.empty() ? "" : " or ", choice);
  refuse("it is supported only with " + names);
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    for (const auto& [name, type] : type_names) {
      if (name == modifier && take(name)) return type;
    }
  }
  refuse("its type is not supported");
}

Type Decoder::take_type(std::initializer_list<Type> allowed) {
  const Type type = take_type();
  if (std::ranges::find(allowed, type) == allowed.end()) refuse("its type is not supported");
  return type;
}

Type Decoder::take_integer_type() {
  const Type type = take_type();
  check_integer(type);
  return type;
}

void Decoder::check_integer(Type type) const {
  if (!type.is_integer() || type.bytes == 1) refuse("its type is not supported");
}

uint32_t Decoder::take_vector_size() {
  const auto choice = take_one_of({"v2", "v4"});
  return choice ? 2U << *choice : 1;
}

std::optional<image::Rounding> Decoder::take_rounding() {
  const auto choice = take_one_of({"rn", "rz", "rm", "rp"});
  return choice ? std::optional(static_cast<image::Rounding>(*choice)) : std::nullopt;
}

const ptx::Operand& Decoder::operand(size_t index) {
  if (index >= operand_count()) refuse("it has too few operands");
  operands_taken_[index] = true;
  return instruction_->operands[index];
}

std::span<const ptx::Operand> Decoder::elements(const ptx::Operand& vector, size_t count) const {
  const auto found = vector.kind == OperandKind::vector ? std::span(vector.elements) : std::span(&vector, 1);
  if (found.size() != count)
    refuse(fmt::format("an operand has {} elements instead of {}", found.size(), count));
  return found;
}

std::pair<const ptx::Operand*, const ptx::Operand*> Decoder::pair(size_t index) {
  const ptx::Operand& both = operand(index);
  if (both.kind != OperandKind::pair) return {&both, nullptr};
  return {&both.elements.at(0), &both.elements.at(1)};
}

Value Decoder::register_of(const ptx::Operand& operand, Type type) const {
  if (operand.kind != OperandKind::reg || !operand.name.empty() || operand.value != 0)
    refuse("an operand must be a plain register");
  const ptx::Register& declared = linker_.function(routine_).registers[operand.reg];
  if ((declared.type.kind == ptx::TypeKind::predicate) != (type == types::pred) ||
      declared.type.bytes < type.bytes || declared.type.bytes > 8) {
    refuse(fmt::format("register {} does not suit its type", declared.name));
  }
  return linker_.register_of(routine_, operand.reg);
}

std::optional<Type> Decoder::type_of(const ptx::Operand& operand) const {
  if (operand.kind != OperandKind::reg) return std::nullopt;
  const ptx::Type declared = linker_.function(routine_).registers[operand.reg].type;
  return declared.kind == ptx::TypeKind::predicate ? types::pred : Type{Type::bits, declared.bytes};
}

std::array<Value, 2> Decoder::halves_of(const ptx::Operand& operand) const {
  if (type_of(operand) != Type{Type::bits, 16}) refuse("an operand must be a register of 128 bits");
  const Value low = linker_.register_of(routine_, operand.reg);
  return {low, Value{low.slot + 1, true}};
}

Value Decoder::read(const ptx::Operand& source, Type type) {
  if (source.negated && (source.kind != OperandKind::reg || type != types::pred))
    refuse("only a predicate can be negated");
  switch (source.kind) {
    case OperandKind::reg: {
      if (source.value != 0) {
        if (!type.is_integer()) refuse("only an integer can have a constant added");
        const Value base = read(ptx::Operand{.kind = OperandKind::reg, .reg = source.reg}, type);
        return with_word(type, [&]<class T>() {
          return apply([](T a, T b) -> T { return a + b; }, base, constant(source.value, type.wide()));
        });
      }
      const Value value = resize(register_of(source, type), type.wide());
      return source.negated ? apply([](uint32_t predicate) { return ~predicate; }, value) : value;
    }
    case OperandKind::special:
      if (source.value != 0) refuse(fmt::format("a constant is added to {}", source.name));
      if (!type.is_integer()) refuse(fmt::format("{} is read only as an integer", source.name));
      return resize(read_special(source.name), type.wide());
    case OperandKind::symbol:
      if (!type.is_integer()) refuse("an address must be an integer");
      return address_of(source.symbol, source.value, type.wide());
    default: return read_literal(source, type);
  }
}

Value Decoder::read_special(const std::string& name) {
  if (varies_on_hardware(name)) linker_.program().approximations.insert(name);
  if (!is_clock(name)) {
    const std::optional<Value> value = linker_.special(name);
    if (!value) refuse(fmt::format("{} is not supported", name));
    return *value;
  }
  const Handler run = [](Warp& warp, const Op& op) {
    Lanes<uint64_t> time;
    time.fill(warp.tick() >> op.count);
    warp.commit(op.results[0], time);
  };
  const Value time = temporary(true);
  emit(Op{.run = run, .results = {time.slot}, .count = name.ends_with("_hi") ? 32U : 0U});
  return time;
}

Value Decoder::read_literal(const ptx::Operand& source, Type type) {
  if (source.kind == OperandKind::integer) {
    if (type == types::pred) return constant(to_word(source.value != 0));
    if (type.is_integer()) return constant(source.value, type.wide());
  } else if (source.kind == OperandKind::f32 || source.kind == OperandKind::f64) {
    const bool wide = source.kind == OperandKind::f64;
    const bool halves = type == types::f16x2 || type == types::bf16x2;
    if (type.bytes == (wide ? 8 : 4) && !halves) return constant(source.value, wide);
    const auto nearest = image::Rounding::nearest_even;
    if (type == types::f32) return constant(image::f32.convert(image::f64, source.value, nearest));
    if (type == types::f64) return constant(image::f64.convert(image::f32, source.value, nearest), true);
  }
  refuse("an operand does not suit its type");
}

Value Decoder::address_of(const ptx::Symbol& symbol, uint64_t offset, bool wide) {
  const Linker::Location location = linker_.locate(routine_, symbol);
  if (!wide && location.offset > UINT32_MAX)
    refuse("a 32-bit address of global or constant memory is not supported");
  const uint64_t address = location.offset + offset;
  // The kernel's own frame starts at 0.
  if (location.space != ptx::Space::local || routine_ == 0) return constant(address, wide);
  const Value frame{linker_.program().routines[routine_].frame, true};
  return resize(apply([](uint64_t base, uint64_t add) { return base + add; }, frame, constant(address, true)),
                wide);
}

Value Decoder::resize(Value value, bool wide, bool sign_extend) {
  if (value.wide == wide) return value;
  if (!wide) return apply([](uint64_t from) { return static_cast<uint32_t>(from); }, value);
  if (sign_extend) return apply([](int32_t from) { return int64_t{from}; }, value);
  return apply([](uint32_t from) { return uint64_t{from}; }, value);
}

void Decoder::write(const ptx::Operand& target, Value value, Type type) {
  if (target.kind == OperandKind::sink) return;
  if (target.negated || value.wide != type.wide()) refuse("its result does not suit its type");
  const Value to = register_of(target, type);
  keep(resize(value, to.wide, type.is_signed()), to);
}

void Decoder::keep(Value value, Value slot) {
  if (!fresh_result_ || fresh_result_->slot != value.slot || fresh_result_->wide != value.wide) {
    with_word(slot.wide ? types::b64 : types::b32,
              [&]<class T>() { return apply([](T from) { return from; }, value); });
  }
  ops_.back().results[0] = slot.slot;
  fresh_result_.reset();
}

uint32_t Decoder::add_detail(std::any detail) {
  linker_.program().details.push_back(std::move(detail));
  return linker_.program().details.size() - 1;
}

Value Decoder::carry() {
  if (!carry_) {
    carry_ = hidden_register(false);
    // Like a register, it must not hold what an earlier warp left.
    linker_.program().specials.push_back(
        {carry_->slot, [](Warp& warp, Slot slot) { warp.narrow(slot).fill(0); }});
  }
  return *carry_;
}

Slot Decoder::result_slot(const ptx::Operand& target, Type type) {
  if (target.kind != OperandKind::sink && !target.negated) {
    const Value to = register_of(target, type);
    if (to.wide == type.wide()) return to.slot;
  }
  const Value value = temporary(type.wide());
  pending_writes_.push_back({&target, value, type});
  return value.slot;
}

Value Decoder::hidden_register(bool wide) {
  return linker_.program().routines[routine_].registers.emplace_back(linker_.new_slot(wide));
}

Value Decoder::temporary(bool wide) {
  std::vector<Value>& pool = temporaries_[wide ? 1 : 0];
  size_t& used = temporaries_used_[wide ? 1 : 0];
  if (used == pool.size()) pool.push_back(hidden_register(wide));
  return pool[used++];
}

void Decoder::emit(const Op& op) {
  fresh_result_.reset();
  ops_.push_back(op);
  ops_.back().line = instruction_->line;
}

Op& Decoder::emit(Handler handler, std::initializer_list<Value> sources) {
  Op op{handler};
  std::ranges::transform(sources, op.sources.begin(), &Value::slot);
  emit(op);
  return ops_.back();
}

void Decoder::jump_to(uint32_t index) {
  jumps_.emplace_back(ops_.size(), index);
  emit(Op{});
}

Value Decoder::emit_lanewise(Handler handler, bool wide_result, std::span<const bool> wide_arguments,
                             const std::vector<Value>& sources) {
  const Value result = temporary(wide_result);
  Op op{.run = handler, .results = {result.slot}};
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i].wide != wide_arguments[i]) refuse("its type is not supported");
    op.sources.at(i) = sources[i].slot;
  }
  emit(op);
  fresh_result_ = result;
  return result;
}

Value Decoder::emit_over_operands(Handler handler, bool wide_result, std::span<const bool> wide_arguments,
                                  Type type) {
  std::vector<Value> sources;
  for (const bool wide : wide_arguments) {
    sources.push_back(read(sources.size() + 1, wide == type.wide() ? type : wide ? types::u64 : types::u32));
  }
  return emit_lanewise(handler, wide_result, wide_arguments, sources);
}

}  // namespace lockstep::engine::cpu
