#include "compare/policy/rule_match.h"

#include <algorithm>

#include "base/error.h"
#include "base/names.h"
#include "compare/policy/backstop.h"

namespace lockstep::compare {
namespace {

bool matches_operation(const Rule& rule, Operation operation) {
  if (!rule.operations.empty()) return std::ranges::count(rule.operations, operation) != 0;
  if (operation == Operation::file) return rule.kernels.empty() && !rule.names_resource();
  return operation == Operation::launch && rule.files.empty();
}

/// Where the rule's offset counts from. A parameter that is a struct may point into a resource many times.
std::set<uint64_t> origins(const Rule& rule, const Target& target) {
  if (!rule.names_parameter()) return {0};
  std::set<uint64_t> targets;
  for (const ParameterPointer& pointer : target.pointers) {
    if (rule.parameter == pointer.index || rule.parameter_offset == pointer.offset)
      targets.insert(pointer.target);
  }
  return targets;
}

bool is_lenient(const Rule& rule) {
  return rule.has_limit() || !rule.masks.empty() || !rule.channels.empty();
}

std::vector<const std::string*> unused_patterns(const Rule& rule, const Usage& used) {
  std::vector<const std::string*> unused;
  for (const auto* list : {&rule.kernels, &rule.files}) {
    for (const std::string& pattern : *list) {
      if (!used.patterns.contains(&pattern)) unused.push_back(&pattern);
    }
  }
  return unused;
}

/// Element and channels; nothing if the rule is not about such data.
std::optional<image::Layout> type_for(const Rule& rule, const Target& target) {
  // Identical bits need no type, and a rule that asks for them must leave nothing to a looser one.
  if (!is_lenient(rule) && rule.width == 0 && rule.offset == 0)
    return target.layout.value_or(rule.type.value_or(image::Layout()));
  if (!rule.type || !target.layout) return rule.type ? rule.type : target.layout;
  image::Layout type = *rule.type;
  if (type.element == target.named_element) type.element = target.layout->element;
  const bool same_element = type.element == target.layout->element;
  const bool whole_pixels =
      rule.type->channels == target.layout->channels || (rule.type->channels == 1 && rule.width == 0);
  if (same_element && whole_pixels) return target.layout;
  // Only a rule that singles an array or a file out may say that it holds something else.
  return rule.names_resource() || !rule.files.empty() ? std::optional(type) : std::nullopt;
}

image::Layout layout_for(const Rule& rule, const Target& target, image::Layout type, uint64_t offset) {
  if (rule.width != 0) return {type.element, type.channels, rule.width, rule.height, rule.depth, rule.pitch};
  if (target.layout && offset == 0 && target.layout->row_bytes() % type.pixel_bytes() == 0) {
    const image::Layout& own = *target.layout;
    return {type.element, type.channels, own.row_bytes() / type.pixel_bytes(),
            own.height,   own.depth,     own.row_pitch};
  }
  const uint64_t end = rule.names_parameter() && !rule.whole ? target.bound_after(offset) : target.size;
  return {type.element, type.channels, (end - std::min(offset, end)) / type.pixel_bytes()};
}

/// A pixel that no mask covers has one at the image's edge or a mask's, on each axis.
bool masks_everything(const std::vector<Rectangle>& masks, const image::Layout& layout) {
  std::set<uint64_t> columns{0};
  std::set<uint64_t> rows{0};
  for (const Rectangle& mask : masks) {
    if (mask.x + mask.width < layout.width) columns.insert(mask.x + mask.width);
    if (mask.y + mask.height < layout.height) rows.insert(mask.y + mask.height);
  }
  for (const uint64_t x : columns) {
    for (const uint64_t y : rows) {
      if (!is_masked(masks, x, y)) return false;
    }
  }
  return true;
}

void require_fit(const RuleMatch& match, const Target& target) {
  const Rule& rule = *match.rule;
  const image::Layout& layout = match.layout;
  if (layout.width == 0)
    fail("there is no {} at byte {} of {}", format_name(layout), match.offset, target.size);
  image::validate(layout);
  // Integer codes may hold anything, but floats read as another type hide their errors and their NaNs.
  if (const auto& own = target.layout; own && own->element != layout.element && match.is_lenient() &&
                                       (target.converted || is_floating(own->element))) {
    fail("it is compared as {}, which cannot be read as {}", to_string(own->element),
         to_string(layout.element));
  }
  if (!fits(match.offset, layout.bytes(), target.size)) {
    fail("{} from byte {} takes {} bytes, and there are {} in all", to_string(layout), match.offset,
         layout.bytes(), target.size);
  }
  if (!rule.channels.empty() && rule.channels.back() >= layout.channels)
    fail("{} has no channel {}", format_name(layout), rule.channels.back());
  for (const Rectangle& mask : rule.masks) {
    if (!fits(mask.x, mask.width, layout.width) || !fits(mask.y, mask.height, layout.height))
      fail("the mask at ({}, {}) reaches outside {}", mask.x, mask.y, to_string(layout));
  }
  if (masks_everything(rule.masks, layout)) fail("its masks leave nothing to compare");
  const MetricOptions options = metric_options(rule);
  if ((options.ssim || options.flip) && !target.layout && rule.width == 0) fail("SSIM and FLIP need a shape");
  const auto is_flip = [](const Limit& limit) { return limit.kind().key.ends_with("flip"); };
  if (options.flip && rule.outliers.empty() && rule.python_limits.empty() &&
      std::ranges::all_of(rule.limits, is_flip) &&
      (rule.channels.empty() ? layout.channels : rule.channels.size()) > 3) {
    fail(R"(FLIP sees three channels, so add channels = "rgb" or another limit)");
  }
}

bool is_taken(const RuleMatch& match, const std::vector<RuleMatch>& earlier) {
  for (uint64_t at = match.offset; at < match.end();) {
    const auto holder = std::ranges::find_if(
        earlier, [&](const RuleMatch& other) { return other.precedes(match) && other.overlaps(at, at + 1); });
    if (holder == earlier.end()) return false;
    at = holder->end();
  }
  return true;
}

}  // namespace

bool applies_to(const Rule& rule, const Target& target) {
  return matches_operation(rule, target.operation) &&
         // Files may be numbered from 0.
         (rule.frames == Range() || rule.frames.contains(target.frame)) && rule.steps.contains(target.step) &&
         (rule.resource == 0 || rule.resource == target.resource) &&
         (!rule.source_offset || rule.source_offset == target.source_offset) &&
         (rule.variable.empty() ||
          (!target.variable.empty() && kernel_matches(rule.variable, target.variable))) &&
         (rule.files.empty() || any_matches(rule.files, target.file)) &&
         (rule.kernels.empty() || any_matches(rule.kernels, target.kernel));
}

uint64_t Target::bound_after(uint64_t byte) const {
  uint64_t end = size;
  for (const ParameterPointer& pointer : pointers) {
    if (pointer.target > byte) end = std::min(end, pointer.target);
  }
  return end;
}

bool RuleMatch::is_lenient() const {
  return compare::is_lenient(*rule);
}

bool RuleMatch::can_be_diluted() const {
  if (!rule->outliers.empty() || !rule->python_limits.empty()) return true;
  return std::ranges::any_of(rule->limits, [](const Limit& limit) {
    return limit.kind().key != "max_abs" && limit.kind().key != "max_rel" && limit.kind().key != "max_steps";
  });
}

bool RuleMatch::precedes(const RuleMatch& later) const {
  const std::vector<uint32_t>& mine = rule->channels;
  const std::vector<uint32_t>& theirs = later.rule->channels;
  const bool shared_out = offset == later.offset && layout == later.layout && !mine.empty() &&
                          !theirs.empty() && std::ranges::find_first_of(mine, theirs) == mine.end();
  return problem.empty() && !shared_out;
}

bool is_masked(const std::vector<Rectangle>& masks, uint64_t x, uint64_t y) {
  return std::ranges::any_of(
      masks, [&](const Rectangle& mask) { return x - mask.x < mask.width && y - mask.y < mask.height; });
}

std::vector<RuleMatch> match_rules(const Policy& policy, const Target& target) {
  std::vector<RuleMatch> matches;
  for (const Rule& rule : policy.rules) {
    if (!applies_to(rule, target)) continue;
    const std::set<uint64_t> targets = origins(rule, target);
    if (targets.empty()) continue;
    const std::optional<image::Layout> type = type_for(rule, target);
    if (!type) continue;
    RuleMatch match{.rule = &rule,
                    .offset = rule.whole ? 0 : *targets.begin() + rule.offset,
                    .declared = rule.whole || rule.width != 0};
    match.layout = layout_for(rule, target, *type, match.offset);
    if (const std::string limit = void_limit(rule, type->element); !limit.empty()) {
      // A rule for all of a launch's arrays is written for its outputs.
      if (target.is_input && !rule.type && !rule.names_resource()) continue;
      match.void_limit = fmt::format("{} cannot judge {}: {}", rule.label(), target.label, limit);
    }
    try {
      if (targets.size() > 1 && !rule.whole)
        fail("parameter {} points into it {} times, so choose one with 'parameter_offset'", *rule.parameter,
             targets.size());
      require_fit(match, target);
      if (is_taken(match, matches)) continue;
    } catch (const Error& error) {
      if (is_taken({.rule = &rule, .layout = {.width = std::max<uint64_t>(target.size, 1)}}, matches))
        continue;
      match.problem = fmt::format("{} does not fit {}: {}", rule.label(), target.label, error.what());
      match.layout = {};
    }
    matches.push_back(std::move(match));
  }
  return matches;
}

void Usage::add(const std::vector<RuleMatch>& matches, const Target& target) {
  const auto add_matching = [&](const std::vector<std::string>& list, const std::string& name) {
    for (const std::string& pattern : list) {
      if (!patterns.contains(&pattern) && kernel_matches(pattern, name)) patterns.insert(&pattern);
    }
  };
  for (const RuleMatch& match : matches) {
    rules.insert(match.rule);
    add_matching(match.rule->kernels, target.kernel);
    add_matching(match.rule->files, target.file);
  }
}

bool Usage::covers(const Policy& policy) const {
  return rules.size() == policy.rules.size() && std::ranges::all_of(policy.rules, [&](const Rule& rule) {
           return unused_patterns(rule, *this).empty();
         });
}

void note_policy(const Policy& policy, const Usage& used, std::optional<ReplayKind> replay,
                 Findings& result) {
  result.policy = policy.file;
  for (const Rule& rule : policy.rules) {
    const bool for_replay = matches_operation(rule, Operation::launch) ||
                            matches_operation(rule, Operation::readback) ||
                            matches_operation(rule, Operation::copy);
    if (!(replay ? for_replay : matches_operation(rule, Operation::file))) continue;
    std::vector<Remark>& remarks = rule.optional ? result.notes : result.shortfalls;
    if (used.rules.contains(&rule)) {
      for (const std::string* pattern : unused_patterns(rule, used))
        remarks.push_back(plain("'{}' in {} of {} matches nothing", *pattern, rule.label(), policy.file));
      if (replay && replay->mode == Mode::isolated && result.steps.tolerated != 0 &&
          !matches_operation(rule, Operation::launch)) {
        result.notes.push_back(
            plain("{} saw only golden state; --mode chained holds it to the tolerated errors", rule.label()));
      }
      continue;
    }
    std::string text = fmt::format("{} of {} matches nothing", rule.label(), policy.file);
    if (&rule != policy.rules.data()) text += " that earlier rules leave";
    if (replay && replay->goldens == trace::Goldens::readbacks && rule.operations.empty()) {
      text += R"(; this trace has goldens only for operation = "readback")";
    } else if (replay && !rule.type && is_lenient(rule)) {
      text += "; without a type it can match only arrays";
    }
    remarks.push_back(plain("{}", text));
  }
}

}  // namespace lockstep::compare
