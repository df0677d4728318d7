#include "compare/claim.h"

#include <algorithm>

#include "base/error.h"
#include "base/names.h"

namespace lockstep::compare {
namespace {

bool any_matches(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return kernel_matches(pattern, name); });
}

bool matches_operation(const Rule& rule, const std::string& operation) {
  if (!rule.operations.empty()) return std::ranges::count(rule.operations, operation) != 0;
  if (operation == "file") return rule.kernels.empty() && !rule.names_resource();
  return operation == "launch" && rule.files.empty();
}

bool matches(const Rule& rule, const Subject& subject) {
  return matches_operation(rule, subject.operation) &&
         // Files may be numbered from 0.
         (rule.frames == Range() || rule.frames.contains(subject.frame)) &&
         rule.steps.contains(subject.step) && (rule.resource == 0 || rule.resource == subject.resource) &&
         (!rule.source_offset || rule.source_offset == subject.source_offset) &&
         (rule.variable.empty() ||
          (!subject.variable.empty() && kernel_matches(rule.variable, subject.variable))) &&
         (rule.files.empty() || any_matches(rule.files, subject.file)) &&
         (rule.kernels.empty() || any_matches(rule.kernels, subject.kernel));
}

/// Where the rule's offset counts from. A parameter that is a struct may point into a resource many times.
std::set<uint64_t> origins(const Rule& rule, const Subject& subject) {
  if (!rule.names_parameter()) return {0};
  std::set<uint64_t> targets;
  for (const ParameterPointer& pointer : subject.pointers) {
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
std::optional<image::Layout> type_for(const Rule& rule, const Subject& subject) {
  // Identical bits need no type, and a rule that asks for them must leave nothing to a looser one.
  if (!is_lenient(rule) && rule.width == 0 && rule.offset == 0)
    return subject.layout.value_or(rule.type.value_or(image::Layout()));
  if (!rule.type || !subject.layout) return rule.type ? rule.type : subject.layout;
  const bool same_element = rule.type->element == subject.layout->element;
  const bool whole_pixels =
      rule.type->channels == subject.layout->channels || (rule.type->channels == 1 && rule.width == 0);
  if (same_element && whole_pixels) return subject.layout;
  // Only a rule that singles an array or a file out may say that it holds something else.
  return rule.names_resource() || !rule.files.empty() ? rule.type : std::nullopt;
}

image::Layout layout_for(const Rule& rule, const Subject& subject, image::Layout type, uint64_t offset) {
  if (rule.width != 0) return {type.element, type.channels, rule.width, rule.height, rule.depth, rule.pitch};
  if (subject.layout && offset == 0 && subject.layout->row_bytes() % type.pixel_bytes() == 0) {
    const image::Layout& own = *subject.layout;
    return {type.element, type.channels, own.row_bytes() / type.pixel_bytes(),
            own.height,   own.depth,     own.row_pitch};
  }
  const uint64_t end = rule.names_parameter() && !rule.whole ? subject.bound_after(offset) : subject.size;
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

void require_fit(const Claim& claim, const Subject& subject) {
  const Rule& rule = *claim.rule;
  const image::Layout& layout = claim.layout;
  if (layout.width == 0)
    fail("there is no {} at byte {} of {}", format_name(layout), claim.offset, subject.size);
  image::validate(layout);
  // Integer codes may hold anything, but floats read as another type hide their errors and their NaNs.
  if (const auto& own = subject.layout; own && own->element != layout.element && claim.is_lenient() &&
                                        (subject.converted || is_floating(own->element))) {
    fail("it is compared as {}, which cannot be read as {}", to_string(own->element),
         to_string(layout.element));
  }
  if (!fits(claim.offset, layout.bytes(), subject.size)) {
    fail("{} from byte {} takes {} bytes, and there are {} in all", to_string(layout), claim.offset,
         layout.bytes(), subject.size);
  }
  if (!rule.channels.empty() && rule.channels.back() >= layout.channels)
    fail("{} has no channel {}", format_name(layout), rule.channels.back());
  for (const Rectangle& mask : rule.masks) {
    if (!fits(mask.x, mask.width, layout.width) || !fits(mask.y, mask.height, layout.height))
      fail("the mask at ({}, {}) reaches outside {}", mask.x, mask.y, to_string(layout));
  }
  if (masks_everything(rule.masks, layout)) fail("its masks leave nothing to compare");
  const MetricOptions options = metric_options(rule);
  if ((options.ssim || options.flip) && !subject.layout && rule.width == 0)
    fail("SSIM and FLIP need a shape");
  const auto is_flip = [](const Limit& limit) { return limit.kind->key.ends_with("flip"); };
  if (options.flip && rule.outliers.empty() && rule.python_limits.empty() &&
      std::ranges::all_of(rule.limits, is_flip) &&
      (rule.channels.empty() ? layout.channels : rule.channels.size()) > 3) {
    fail(R"(FLIP sees three channels, so add channels = "rgb" or another limit)");
  }
}

bool is_taken(const Claim& claim, const std::vector<Claim>& earlier) {
  for (uint64_t at = claim.offset; at < claim.end();) {
    const auto holder = std::ranges::find_if(
        earlier, [&](const Claim& other) { return other.precedes(claim) && other.overlaps(at, at + 1); });
    if (holder == earlier.end()) return false;
    at = holder->end();
  }
  return true;
}

}  // namespace

uint64_t Subject::bound_after(uint64_t byte) const {
  uint64_t end = size;
  for (const ParameterPointer& pointer : pointers) {
    if (pointer.target > byte) end = std::min(end, pointer.target);
  }
  return end;
}

bool Claim::is_lenient() const {
  return compare::is_lenient(*rule);
}

bool Claim::can_be_diluted() const {
  if (!rule->outliers.empty() || !rule->python_limits.empty()) return true;
  return std::ranges::any_of(rule->limits, [](const Limit& limit) {
    return limit.kind->key != "max_abs" && limit.kind->key != "max_rel" && limit.kind->key != "max_steps";
  });
}

bool Claim::precedes(const Claim& later) const {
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

std::vector<Claim> claims_on(const Policy& policy, const Subject& subject) {
  std::vector<Claim> claims;
  for (const Rule& rule : policy.rules) {
    const std::set<uint64_t> targets = origins(rule, subject);
    if (targets.empty() || !matches(rule, subject)) continue;
    const std::optional<image::Layout> type = type_for(rule, subject);
    if (!type) continue;
    Claim claim{.rule = &rule,
                .offset = rule.whole ? 0 : *targets.begin() + rule.offset,
                .declared = rule.whole || rule.width != 0};
    claim.layout = layout_for(rule, subject, *type, claim.offset);
    try {
      if (targets.size() > 1 && !rule.whole)
        fail("parameter {} points into it {} times, so choose one with 'parameter_offset'", *rule.parameter,
             targets.size());
      require_fit(claim, subject);
      if (is_taken(claim, claims)) continue;
    } catch (const Error& error) {
      if (is_taken({.rule = &rule, .layout = {.width = std::max<uint64_t>(subject.size, 1)}}, claims))
        continue;
      claim.problem = fmt::format("{} does not fit {}: {}", rule.label(), subject.label, error.what());
      claim.layout = {};
    }
    claims.push_back(std::move(claim));
  }
  return claims;
}

void Usage::add(const std::vector<Claim>& claims, const Subject& subject) {
  const auto add_matching = [&](const std::vector<std::string>& list, const std::string& name) {
    for (const std::string& pattern : list) {
      if (!patterns.contains(&pattern) && kernel_matches(pattern, name)) patterns.insert(&pattern);
    }
  };
  for (const Claim& claim : claims) {
    rules.insert(claim.rule);
    add_matching(claim.rule->kernels, subject.kernel);
    add_matching(claim.rule->files, subject.file);
  }
}

bool Usage::covers(const Policy& policy) const {
  return rules.size() == policy.rules.size() && std::ranges::all_of(policy.rules, [&](const Rule& rule) {
           return unused_patterns(rule, *this).empty();
         });
}

void note_policy(const Policy& policy, const Usage& used, bool comparing_files, Result& result) {
  result.policy = policy.file;
  for (const Rule& rule : policy.rules) {
    const bool for_replay = matches_operation(rule, "launch") || matches_operation(rule, "readback") ||
                            matches_operation(rule, "copy");
    if (!(comparing_files ? matches_operation(rule, "file") : for_replay)) continue;
    std::vector<std::string>& remarks = rule.optional ? result.notes : result.shortfalls;
    if (used.rules.contains(&rule)) {
      for (const std::string* pattern : unused_patterns(rule, used))
        remarks.push_back(
            fmt::format("'{}' in {} of {} matches nothing", *pattern, rule.label(), policy.file));
      if (!comparing_files && result.mode == Mode::isolated && result.steps.tolerated != 0 &&
          !matches_operation(rule, "launch")) {
        result.notes.push_back(rule.label() +
                               " saw only golden state; --mode chained holds it to the tolerated errors");
      }
      continue;
    }
    std::string text = fmt::format("{} of {} matches nothing", rule.label(), policy.file);
    if (&rule != policy.rules.data()) text += " that earlier rules leave";
    if (!comparing_files && result.goldens == trace::Goldens::readbacks && rule.operations.empty()) {
      text += R"(; this trace has goldens only for operation = "readback")";
    } else if (!comparing_files && !rule.type && is_lenient(rule)) {
      text += "; without a type it can match only arrays";
    }
    remarks.push_back(std::move(text));
  }
}

}  // namespace lockstep::compare
