#pragma once

// Which rule judges which bytes. This depends on no contents, so a result cannot choose its own rule.

#include "compare/policy/policy.h"
#include "compare/result.h"

namespace lockstep::compare {

/// A resource as one step uses it, what a readback hands over, or a file.
struct Target {
  Operation operation = Operation::unmodelled;
  std::string kernel;  ///< Mangled.
  std::string file;    ///< Its name, without the folder.
  uint64_t frame = 1;
  uint32_t resource = 0;
  std::string variable;  ///< Mangled.
  std::string label;     ///< For messages.
  uint64_t size = 0;
  std::optional<image::Layout> layout;     ///< Of an array or a file. A buffer has none.
  std::vector<ParameterPointer> pointers;  ///< The launch's parameters that point into this resource.
  uint64_t step = 1;
  std::optional<uint64_t> source_offset;  ///< Where a readback or a copy starts in its source.
  Position origin;                        ///< Of a readback from an array.

  bool converted = false;  ///< The file was converted to a wider type, which `layout` names.
  /// What a rule has said that a file of no type holds. It stands for the element of `layout`, which may be
  /// wider.
  std::optional<image::Element> named_element;
  bool is_input = false;  ///< The launch names it, and its golden changes nothing in it.

  /// The furthest that data starting at `byte` can reach: the next of `pointers`, or the end of the resource.
  uint64_t bound_after(uint64_t byte) const;
};

/// Bytes that a rule judges.
struct RuleMatch {
  const Rule* rule = nullptr;
  uint64_t offset = 0;
  image::Layout layout;
  /// The rule gives the extent, so every value counts. Otherwise a value counts only if either side changed
  /// it and no earlier match covers it.
  bool declared = false;
  std::string problem;  ///< Why the rule does not fit. The step then cannot pass, whatever its bytes.
  /// Names a limit that cannot fail. The step cannot pass then either, but the other limits can still fail
  /// it.
  std::string void_limit;

  uint64_t end() const { return offset + layout.bytes(); }
  bool overlaps(uint64_t start, uint64_t stop) const { return offset < stop && start < end(); }
  /// Whether `later` must leave this match's bytes alone. Two matches that choose other channels of one
  /// layout both apply.
  bool precedes(const RuleMatch& later) const;
  /// Whether anything but identical bits can satisfy it.
  bool is_lenient() const;
  /// Whether it limits an average, which more correct values would improve.
  bool can_be_diluted() const;
};

bool is_masked(const std::vector<Rectangle>& masks, uint64_t x, uint64_t y);

/// Whether the rule's operation, names and numbers match, whatever its type and range.
bool applies_to(const Rule& rule, const Target& target);

/// In the order of the rules. A rule whose bytes earlier rules have all taken has no match.
std::vector<RuleMatch> match_rules(const Policy& policy, const Target& target);

/// The rules, and the patterns in their lists, that have matched something.
struct Usage {
  std::set<const Rule*> rules;
  std::set<const std::string*> patterns;

  void add(const std::vector<RuleMatch>& matches, const Target& target);
  bool covers(const Policy& policy) const;
};

/// What decides which rules a replay can match at all.
struct ReplayKind {
  Mode mode = Mode::isolated;
  trace::Goldens goldens = trace::Goldens::steps;
};

/// Names the policy in `result`, and adds a shortfall for each rule or pattern that is not in `used`, or a
/// note if the rule is optional. `replay` is empty when files were compared. Rules for files are ignored in a
/// replay, and the other way round.
void note_policy(const Policy& policy, const Usage& used, std::optional<ReplayKind> replay, Findings& result);

}  // namespace lockstep::compare
