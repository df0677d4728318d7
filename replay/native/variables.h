#pragma once

#include "module/ptx/syntax.h"
#include "replay/replica.h"

namespace lockstep::replay {

/// For each variable that is written by `last_step`, the first step that finds it so.
std::map<trace::ResourceId, uint64_t> find_first_writes(const trace::Reader& reader, uint64_t last_step);

/// A port's variables, to be looked up by the names of recorded ones.
class VariableNames {
 public:
  explicit VariableNames(const std::vector<std::string>& own);

  /// The port's name for it; null if it has none, or if the name is one that compilers make up.
  const std::string* find(const std::string& recorded) const;

 private:
  std::set<std::string> own_;
  std::map<std::string, std::string> by_comparable_;
};

/// Knows which recorded variables still hold their initial values because nothing has written them.
class VariableHistory {
 public:
  /// No step after `last_step` is asked about.
  VariableHistory(const Replica& replica, uint64_t last_step) : replica_(replica), last_step_(last_step) {}

  /// Whether no step before `step` has written the variable, which now holds `contents`, nor has the host.
  /// False where that cannot be told.
  bool is_unwritten(const trace::Resource& variable, ByteView contents, uint64_t step);
  /// Whether its initial value holds addresses.
  bool holds_addresses(const trace::Resource& variable);

 private:
  /// Null without PTX that declares it.
  const module::ptx::Variable* declaration_of(const trace::Resource& variable);

  const Replica& replica_;
  uint64_t last_step_;
  std::map<trace::ModuleId, std::map<std::string, module::ptx::Variable>> declarations_;
  std::optional<std::map<trace::ResourceId, uint64_t>> first_writes_;
};

/// Ties the variables of a native kernel's module to the recorded module's of the same names.
///
/// Once anything has written the recorded variable, the native one mirrors it. Until then it has its own
/// initial value. What the kernel writes goes to the recorded one either way. The module's other variables
/// keep their contents whatever replay restores.
class SharedVariables {
 public:
  /// The `native` module defines `names`. Resource ids from `highest_id` downwards must be free.
  SharedVariables(const Replica& replica, VariableHistory& history, trace::ModuleId recorded,
                  trace::ModuleId native, const std::vector<std::string>& names,
                  trace::ResourceId highest_id);

  /// Calls `work`, which launches the native kernel for `step`.
  void around(uint64_t step, const std::function<void()>& work);

 private:
  /// Fills the native variable, which is the resource `id` for now. Returns what stores its results.
  std::function<void()> tie(const trace::Resource& recorded, trace::ResourceId id, uint64_t size,
                            uint64_t step);
  Bytes read(trace::ResourceId id, uint64_t size) const;

  const Replica& replica_;
  VariableHistory& history_;
  trace::ModuleId recorded_;
  trace::ModuleId native_;
  VariableNames names_;
  trace::ResourceId highest_id_;
  std::map<std::string, Bytes> initial_;  ///< Of the native variables.
};

}  // namespace lockstep::replay
