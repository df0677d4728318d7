#pragma once

// What counts as close enough. rule_match.h picks the rule for some bytes, and rule_check.h applies it.

#include <filesystem>
#include <set>

#include "base/range.h"
#include "compare/difference.h"
#include "compare/operation.h"

namespace lockstep::compare {

/// What a figure holds errors against.
enum class Scale : uint8_t {
  absolute,
  peak,   ///< The peak, or for HDR-FLIP the brightest pixel.
  ratio,  ///< Each value itself, or the number of values.
};

/// A kind of limit: its key, and the figure that it bounds.
struct LimitKind {
  std::string_view key;
  std::string_view figure;  ///< For messages.
  std::string_view unit;
  bool is_minimum = false;
  double lowest = 0;  ///< The range of valid limits, without any that would pass everything.
  double highest = 0;
  std::optional<double> (*read)(const Metrics&) = nullptr;
  Scale scale = Scale::absolute;

  /// False for a figure that is NaN.
  bool allows(double measured, double limit) const {
    return is_minimum ? measured >= limit : measured <= limit;
  }
};

std::span<const LimitKind> limit_kinds();

struct Limit {
  size_t kind_index = 0;  ///< In limit_kinds().
  double value = 0;

  const LimitKind& kind() const { return limit_kinds()[kind_index]; }
};

/// At most `max_share` of the values may be off by more than `over`.
struct OutlierLimit {
  Threshold over;
  double max_share = 0;
};

/// Bounds on a figure that a function of the user's computes. `min`, `max` or both are set.
struct PythonLimit {
  std::filesystem::path file;
  std::string function;
  std::optional<double> min;
  std::optional<double> max;
  std::string source;  ///< The file's text. load_policy() reads it, so that every worker runs the same.
};

struct Rule {
  std::string name;
  uint32_t line = 0;
  bool optional = false;  ///< It may match nothing.
  bool output = false;    ///< The steps that it matches are outputs.

  // What it matches. Whatever is left out matches anything.
  std::vector<Operation> operations;  ///< If empty, launches and files.
  std::vector<std::string> kernels;   ///< Patterns.
  std::vector<std::string> files;     ///< Patterns.
  std::optional<uint32_t> parameter;
  std::optional<uint32_t> parameter_offset;
  uint32_t resource = 0;
  std::string variable;                   ///< A pattern.
  std::optional<uint64_t> source_offset;  ///< Of a readback or a copy.
  Range frames;
  Range steps;

  // What the bytes are.
  std::optional<image::Layout> type;  ///< Its element and channels.
  uint64_t offset = 0;
  uint64_t width = 0;  ///< 0 if it declares no shape.
  uint64_t height = 1;
  uint64_t depth = 1;
  uint64_t pitch = 0;
  bool whole = false;
  std::vector<uint32_t> channels;
  std::vector<Rectangle> masks;

  // How close they must be. With no limit, identical.
  std::optional<double> peak;
  bool peak_is_largest = false;  ///< As in MetricOptions.
  bool measures_only = false;    ///< For tools: any finite error passes. No policy file can say this.
  std::vector<Limit> limits;
  std::vector<OutlierLimit> outliers;
  std::vector<PythonLimit> python_limits;

  bool has_limit() const {
    return measures_only || !limits.empty() || !outliers.empty() || !python_limits.empty();
  }
  bool has_limit(std::string_view key) const;
  bool names_parameter() const { return parameter || parameter_offset; }
  bool names_resource() const { return names_parameter() || resource != 0 || !variable.empty(); }
  /// As in "rule 'f16 layers' (line 12)" or "the rule at line 12".
  std::string label() const;
};

/// The default has no rules, so it asks for identical bits.
struct Policy {
  std::string file;
  std::vector<Rule> rules;
};

/// Throws an Error that starts "FILE:LINE: ".
Policy parse_policy(std::string_view text, const std::string& file);
/// Also makes sure of the Python functions that it names. Throws Unavailable if there is no Python for them.
Policy load_policy(const std::filesystem::path& path);

/// What must be measured to hold data against the rule.
MetricOptions metric_options(const Rule& rule);
/// Empty when the metrics, taken with metric_options(), are within the rule's own limits. Those in Python
/// need the contents: see compare/policy/python_metric.h.
std::vector<Violation> violations(const Rule& rule, const Metrics& metrics);

}  // namespace lockstep::compare
