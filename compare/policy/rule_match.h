#pragma once

// Which rule judges which bytes. This depends on no contents, so a result cannot choose its own rule.

#include "compare/policy/policy.h"
#include "compare/result.h"

namespace lockstep::compare {

/// A resource as one step uses it, what a readback hands over, or a file.
struct Target {
  std::string operation;  ///< As in StepResult.
  std::string kernel;     ///< Mangled.
  std::string file;       ///< Its name, without the folder.
  uint64_t frame = 1;
  uint32_t resource = 0;
  std::string variable;  ///< Mangled.
  std::string label;     ///< For messages.
  uint64_t size = 0;
  std::optional<image::Layout> layout;     ///< Of an array or a file. A buffer has none.
  std::vector<ParameterPointer> pointers;  ///< The launch's into this resource.
  uint64_t step = 1;
  std::optional<uint64_t> source_offset;  ///< Where a readback or a copy starts in its source.
  Pixel origin;                           ///< Of a readback from an array.

  bool converted = false;  ///< `layout` is that of a copy in a wider type.

  /// Where what starts at `byte` ends at the latest: at the next of `pointers`, or else with the resource.
  uint64_t bound_after(uint64_t byte) const;
};

/// Bytes that a rule judges.
struct RuleMatch {
  const Rule* rule = nullptr;
  uint64_t offset = 0;
  image::Layout layout;
  /// Every value counts. Otherwise only those that either side changed do, and that no earlier match covers.
  bool declared = false;
  std::string problem;  ///< Why the rule does not fit. The step then cannot pass, whatever its bytes.

  uint64_t end() const { return offset + layout.bytes(); }
  bool overlaps(uint64_t start, uint64_t stop) const { return offset < stop && start < end(); }
  /// Whether its bytes are thereby none of `later`'s business. Not so if they share out a layout's channels.
  bool precedes(const RuleMatch& later) const;
  /// Whether anything but identical bits can satisfy it.
  bool is_lenient() const;
  /// Whether counting more values that are right would help to satisfy it.
  bool can_be_diluted() const;
};

bool is_masked(const std::vector<Rectangle>& masks, uint64_t x, uint64_t y);

/// In the order of the rules. A rule whose bytes earlier rules have all taken has no match.
std::vector<RuleMatch> match_rules(const Policy& policy, const Target& target);

/// The rules, and the patterns in their lists, that have matched something.
struct Usage {
  std::set<const Rule*> rules;
  std::set<const std::string*> patterns;

  void add(const std::vector<RuleMatch>& matches, const Target& target);
  bool covers(const Policy& policy) const;
};

/// Says in `result` which policy applied, and what of it is not in `used`: a shortfall, or a note if the
/// rule is optional. Rules that are only for the other command, replay or compare, are let be.
void note_policy(const Policy& policy, const Usage& used, bool comparing_files, Result& result);

}  // namespace lockstep::compare
