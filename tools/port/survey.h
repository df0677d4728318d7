#pragma once

// What all the launches of a kernel have in common, and where they differ.

#include "base/kernels/kernel_filter.h"
#include "tools/dump/decoder.h"

namespace lockstep::tools {

/// The first few of some texts.
class Examples {
 public:
  static constexpr size_t most = 4;

  void add(const std::string& text);
  void add_unknown() { has_more_ = true; }
  bool is_full() const { return has_more_; }
  /// With "..." as the last, if there were more.
  std::vector<std::string> list() const;

 private:
  std::vector<std::string> texts_;
  bool has_more_ = false;
};

/// A word of the parameter block that named a resource in some launch.
struct PointerSurvey {
  Field::Kind kind = Field::Kind::address;
  Examples targets;
  bool changed = false;  ///< A golden changed a page that it may reach.
  bool is_array = false;
  uint64_t least_room = UINT64_MAX;   ///< The bytes up to the launch's next pointer, or to the end.
  std::optional<trace::Plane> plane;  ///< If it always points to the start of one with that shape.
};

struct VariableSurvey {
  std::string name;
  uint64_t size = 0;
  uint32_t alignment = 1;
  bool is_constant = false;
  std::optional<image::Element> element;  ///< Where the PTX or its values tell.
  std::optional<Bytes> initial;           ///< Zeros follow. Nothing if it is not known, or holds addresses.
  bool changed = false;
};

struct KernelSurvey {
  trace::Kernel kernel;
  uint64_t launches = 0;
  uint64_t first_step = 0;
  bool changes_memory = false;
  Examples geometries;
  bool has_dynamic_shared = false;

  std::vector<Field> fields;
  std::map<uint32_t, Examples> values;  ///< Of the fields that name no resource, by offset.
  std::map<uint32_t, PointerSurvey> pointers;
  std::map<std::string, VariableSurvey> variables;  ///< Those that its code names or its goldens change.
  std::map<trace::ResourceId, std::string> other_outputs;  ///< The first few that no parameter names.

  // From its PTX.
  std::optional<module::KernelUse> use;
  std::map<uint32_t, std::string> stored_types;
  uint64_t most_threads = 0;  ///< Its launch bounds; 0 for none.
  uint64_t static_shared_bytes = 0;

  /// Without PTX, both err towards true.
  bool may_read(uint32_t offset) const;
  bool may_write(uint32_t offset) const;
  /// Whether a port must write through that word.
  bool is_output(uint32_t offset) const;
};

struct Survey {
  std::vector<KernelSurvey> kernels;  ///< One for each name, in order of first launch.
  std::set<std::string> variable_names;
  std::map<trace::ResourceId, std::string> read_back;  ///< The first few.
  std::vector<std::string> with_other_layouts;  ///< Kernels that a later module has with other parameters.
};

Survey survey_kernels(const trace::Reader& reader, const KernelFilter& filter);

}  // namespace lockstep::tools
