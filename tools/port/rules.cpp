#include "tools/port/rules.h"

#include <fmt/core.h>

#include "base/joined.h"
#include "base/names.h"
#include "replay/check/targets.h"
#include "tools/port/declaration.h"
#include "tools/suggest/toml_text.h"

namespace lockstep::tools {
namespace {

constexpr const char* float_limit = "# max_abs_of_peak = 0.0001\n";
constexpr const char* step_limit = "# max_steps = 1\n";

std::string rule(const std::string& title, const std::string& lines) {
  return fmt::format("\n# {}\n[[rule]]\n{}", ascii(title), lines);
}

/// A line that is not known to hold is given as a comment.
std::string type_and_limit(std::optional<image::Element> element,
                           const std::optional<trace::Plane>& plane = {}) {
  const uint32_t size = element ? element_bytes(*element) : 1;
  const char* unsure = element ? "" : "# ";
  std::string text =
      fmt::format("{}type = \"{}\"\n", unsure,
                  to_string(element.value_or(plane ? image::Element::u8 : image::Element::f32)));
  if (plane && plane->row_bytes != 0 && plane->row_bytes % size == 0 && plane->pitch % size == 0) {
    text += fmt::format("{0}width = {1}\n{0}height = {2}\n{0}pitch = {3}\n", unsure, plane->row_bytes / size,
                        plane->rows, plane->pitch);
  }
  const bool is_wide_float = element ? is_floating(*element) && size > 1 : !plane;
  return text + (is_wide_float ? float_limit : step_limit);
}

void add_rules(const KernelSurvey& seen, const std::string& name, std::vector<std::string>& rules) {
  const std::string kernel = "kernel = " + pattern_for(seen.kernel.name) + '\n';
  for (const auto& [offset, pointer] : seen.pointers) {
    if (!seen.is_output(offset)) continue;
    std::optional<image::Element> element = stored_element(seen, offset);
    if (element && pointer.least_room < element_bytes(*element)) element.reset();
    rules.push_back(
        rule(name + ": " + pointer.targets.list().front(),
             fmt::format("{}parameter_offset = {}\n{}", kernel, offset,
                         pointer.is_array ? step_limit : type_and_limit(element, pointer.plane))));
  }
  for (const auto& [symbol, variable] : seen.variables) {
    if (!variable.changed) continue;
    rules.push_back(rule(
        name + ": the variable " + demangle(symbol),
        fmt::format("{}variable = {}\n{}", kernel, pattern_for(symbol), type_and_limit(variable.element))));
  }
  for (const auto& [id, label] : seen.other_outputs)
    rules.push_back(rule(fmt::format("{}: {}", name, label),
                         fmt::format("{}resource = {}\n{}", kernel, id, type_and_limit({}))));
}

}  // namespace

std::string output_rules(const trace::Reader& reader, const std::vector<const KernelSurvey*>& kernels,
                         const ShortNames& names) {
  std::vector<std::string> rules;
  for (const KernelSurvey* seen : kernels) add_rules(*seen, names(seen->kernel.name), rules);
  // Two pointers may be to the same place, and a rule that is left nothing keeps a run from passing.
  const compare::Policy policy = compare::parse_policy(joined(rules, ""), "the new policy");
  const compare::Usage used = replay::rules_used(policy, reader);
  std::string text;
  for (size_t nth = 0; nth < rules.size(); ++nth) {
    if (used.rules.contains(&policy.rules[nth])) text += rules[nth];
  }
  return text;
}

std::string readback_rules(const Survey& survey) {
  return joined(survey.read_back, "", [](const auto& entry) {
    return rule("What is read back from " + entry.second,
                fmt::format("operation = \"readback\"\nresource = {}\n{}", entry.first, type_and_limit({})));
  });
}

}  // namespace lockstep::tools
