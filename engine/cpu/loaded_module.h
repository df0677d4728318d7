#pragma once

#include "engine/cpu/memory.h"
#include "module/ptx/syntax.h"

namespace lockstep::engine::cpu {

namespace ptx = module::ptx;

/// A module's PTX, with its variables in memory and an address for each function.
class LoadedModule {
 public:
  struct Variable {
    uint64_t address = 0;
    std::shared_ptr<Storage> storage;  ///< Null unless the module defines it in .global or .const.
  };

  /// Throws Unsupported when the image has no PTX that parses.
  LoadedModule(ByteView image, AddressSpace& addresses);
  LoadedModule(const LoadedModule&) = delete;
  LoadedModule& operator=(const LoadedModule&) = delete;
  ~LoadedModule();

  const ptx::Module& tree() const { return tree_; }
  const Variable& variable(const std::string& name) const;
  /// As in the tree.
  const std::vector<Variable>& variables() const { return variables_; }
  /// Of a function, or of a .global or .const variable, whose address is the same in the generic space.
  uint64_t address_of(const ptx::Symbol& symbol) const;
  /// False if no function is at `from`, or another is at `to`.
  bool move_function(uint64_t from, uint64_t to);
  /// The variable stays at its old address too, where initialisers point. Throws if `to` is taken.
  void move_variable(const std::string& name, uint64_t to);

 private:
  void initialise(const ptx::Variable& declared, Storage& storage) const;

  AddressSpace& addresses_;
  ptx::Module tree_;
  std::vector<Variable> variables_;           ///< As in tree_.
  std::vector<uint64_t> function_addresses_;  ///< As in tree_.
  std::vector<uint64_t> old_addresses_;       ///< Of variables that have moved.
};

}  // namespace lockstep::engine::cpu
