#include "engine/cpu/loaded_module.h"

#include <algorithm>

#include "engine/cpu/cpu_engine.h"
#include "module/image.h"

namespace lockstep::engine::cpu {
namespace {

constexpr uint64_t function_spacing = 256;

ptx::Module parse_image(ByteView image) {
  const std::optional<module::Ptx> found = module::ptx_for_interpreter(image, architecture);
  if (!found) fail<Unsupported>("the module has no PTX, so only an NVIDIA GPU can run it");
  try {
    return ptx::parse(found->text);
  } catch (const Error& error) {
    throw Unsupported(error.what());
  }
}

}  // namespace

LoadedModule::LoadedModule(ByteView image, AddressSpace& addresses)
    : addresses_(addresses), tree_(parse_image(image)), variables_(tree_.variables.size()) {
  if (tree_.address_size != 64) fail<Unsupported>("the module's PTX does not have 64-bit addresses");
  const uint64_t code = addresses.place_symbol(tree_.functions.size() * function_spacing, function_spacing);
  for (size_t i = 0; i < tree_.functions.size(); ++i)
    function_addresses_.push_back(code + i * function_spacing);
  for (size_t i = 0; i < variables_.size(); ++i) {
    const ptx::Variable& declared = tree_.variables[i];
    const bool in_memory = declared.space == ptx::Space::global || declared.space == ptx::Space::constant;
    if (!in_memory || declared.linkage == ptx::Linkage::external) continue;
    variables_[i] = {addresses.place_symbol(declared.size, declared.alignment),
                     std::make_shared<Storage>(declared.size)};
  }
  for (size_t i = 0; i < variables_.size(); ++i) {
    if (variables_[i].storage) initialise(tree_.variables[i], *variables_[i].storage);
  }
  // Last, because nothing would unmap them after a throw.
  for (size_t i = 0; i < variables_.size(); ++i) {
    const auto& [address, storage] = variables_[i];
    if (storage) addresses.map(address, *storage, tree_.variables[i].space == ptx::Space::global);
  }
}

LoadedModule::~LoadedModule() {
  for (const auto& [address, storage] : variables_) {
    if (storage) addresses_.unmap(address);
  }
  for (const uint64_t address : old_addresses_) addresses_.unmap(address);
}

void LoadedModule::initialise(const ptx::Variable& declared, Storage& storage) const {
  std::ranges::copy(declared.initial, storage.write(0, declared.initial.size()).begin());
  for (const ptx::AddressSlot& slot : declared.addresses) {
    const uint64_t value = (address_of(slot.symbol) + slot.addend) >> 8 * slot.first_byte;
    std::memcpy(storage.write(slot.offset, slot.size).data(), &value, slot.size);
  }
}

const LoadedModule::Variable& LoadedModule::variable(const std::string& name) const {
  const ptx::Variable* declared = tree_.find_variable(name);
  if (declared == nullptr || !variables_[declared - tree_.variables.data()].storage) {
    fail<Unsupported>("the module's PTX defines no variable {}", name);
  }
  return variables_[declared - tree_.variables.data()];
}

uint64_t LoadedModule::address_of(const ptx::Symbol& symbol) const {
  if (symbol.kind == ptx::SymbolKind::function) return function_addresses_.at(symbol.index);
  const Variable& placed = variables_.at(symbol.index);
  if (!placed.storage) {
    fail<Unsupported>("variable {} is not defined in the module's global or constant memory",
                      tree_.variables[symbol.index].name);
  }
  return placed.address;
}

void LoadedModule::move_variable(const std::string& name, uint64_t to) {
  const size_t index = &variable(name) - variables_.data();
  addresses_.map(to, *variables_[index].storage, tree_.variables[index].space == ptx::Space::global);
  old_addresses_.push_back(std::exchange(variables_[index].address, to));
}

bool LoadedModule::move_function(uint64_t from, uint64_t to) {
  const auto moved = std::ranges::find(function_addresses_, from);
  if (moved == function_addresses_.end() || std::ranges::count(function_addresses_, to) != 0) return false;
  *moved = to;
  return true;
}

}  // namespace lockstep::engine::cpu
