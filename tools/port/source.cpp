#include "tools/port/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/joined.h"
#include "base/names.h"

namespace lockstep::tools {
namespace {

using Kind = Field::Kind;

constexpr size_t line_width = 100;
constexpr uint64_t most_threads_in_block = 1024;

/// One line, whatever the text holds. A backslash at its end would join the next to it.
std::string comment(const std::string& text, const std::string& indent = "") {
  const size_t last = text.find_last_not_of(' ');
  return fmt::format("{}// {}{}\n", indent, printable(text),
                     last != std::string::npos && text[last] == '\\' ? "." : "");
}

const char* access_of(const KernelSurvey& seen, uint32_t offset, const PointerSurvey& pointer) {
  const bool writes = seen.is_output(offset);
  if (pointer.kind == Kind::texture) return "read";
  if (!seen.use || pointer.kind != Kind::address)
    return writes ? "written" : seen.changes_memory ? "unchanged" : "passed";
  if (writes) return seen.may_read(offset) ? "read and written" : "written";
  return seen.may_read(offset) ? "read" : "passed";
}

std::string describe_field(const KernelSurvey& seen, const Field& field, const std::string& indent) {
  if (const auto values = seen.values.find(field.offset); values != seen.values.end())
    return comment(fmt::format("+{} = {}", field.offset, joined(values->second.list(), ", ")), indent);
  const PointerSurvey& pointer = seen.pointers.at(field.offset);
  std::string opening = fmt::format("+{}, {}: ", field.offset, access_of(seen, field.offset, pointer));
  std::string text;
  for (const std::string& target : pointer.targets.list()) {
    text += comment(opening + target, indent);
    opening.assign(opening.size(), ' ');
  }
  return text;
}

std::string member_text(const KernelSurvey& seen, const Member& member, const std::string& indent) {
  return joined(member.fields, "", [&](const Field& field) { return describe_field(seen, field, indent); }) +
         indent + member.text;
}

std::string struct_text(const KernelSurvey& seen, const Struct& declared) {
  if (declared.members.empty()) return fmt::format("struct {};\n\n", declared.name);
  return fmt::format("struct {}{} {{\n{}}};\n\n",
                     declared.alignment > 1 ? fmt::format("alignas({}) ", declared.alignment) : "",
                     declared.name, joined(declared.members, "", [&](const Member& member) {
                       return member_text(seen, member, "  ") + ";\n";
                     }));
}

/// A type in which each of the initial values has a literal.
image::Element element_for(const VariableSurvey& variable, const Bytes& initial) {
  using enum image::Element;
  const uint64_t unit =
      std::min<uint64_t>(variable.alignment, uint64_t{1} << std::countr_zero(variable.size));
  const image::Element bits = unit >= 8 ? u64 : unit == 4 ? u32 : unit == 2 ? u16 : u8;
  const image::Element element = variable.element.value_or(bits);
  const uint32_t size = element_bytes(element);
  if (variable.size % size != 0 || (is_floating(element) && size < 4)) return bits;
  for (size_t at = 0; at + size <= initial.size(); at += size) {
    if (!std::isfinite(channel_value(element, &initial[at], 0))) return bits;
  }
  return element;
}

std::string initialiser(image::Element element, const Bytes& initial, bool is_array) {
  const uint32_t size = element_bytes(element);
  std::vector<std::string> lines{" "};
  for (uint32_t at = 0; at + size <= initial.size(); at += size) {
    if (lines.back().size() > line_width) lines.emplace_back(" ");
    lines.back() +=
        fmt::format(" {}{}{}", describe_value({.offset = at, .size = size, .element = element}, initial),
                    element == image::Element::f32   ? "f"
                    : element == image::Element::u64 ? "ull"
                                                     : "",
                    is_array ? "," : "");
  }
  return is_array ? fmt::format(" = {{\n{}\n}}", joined(lines, "\n")) : " =" + lines[0].substr(1);
}

/// A global variable's symbol is its name, so even a mangled one is declared as it stands.
std::string variable_text(const VariableSurvey& variable) {
  const std::string& name = variable.name;
  // Compilers name their own strings and tables so.
  if (name.starts_with("__") || name.find('$') != std::string::npos) return "";
  if (!is_free_identifier(name))
    return comment(fmt::format("It uses the variable {}, which C++ cannot name.", name)) + '\n';
  Bytes initial = variable.initial.value_or(Bytes());
  while (!initial.empty() && initial.back() == 0) initial.pop_back();
  initial.resize(std::min(round_up(initial.size(), 8), variable.size));
  const image::Element element = element_for(variable, initial);
  const uint64_t count = variable.size / element_bytes(element);
  return comment(fmt::format("{}{}. It shares the contents of the recorded variable of this name and size.",
                             variable.changed ? "Written" : "Read",
                             demangle(name) == name ? "" : ": " + demangle(name))) +
         (variable.initial ? "" : comment("Its initial value is not given here.")) +
         fmt::format("{} {}{} {}{}{};\n\n", variable.is_constant ? "__constant__" : "__device__",
                     variable.alignment > element_bytes(element)
                         ? fmt::format("__attribute__((aligned({}))) ", variable.alignment)
                         : "",
                     spelling_of(element), name, count == 1 ? "" : fmt::format("[{}]", count),
                     initial.empty() ? "" : initialiser(element, initial, count != 1));
}

std::string heading(const KernelSurvey& seen, const std::string& title) {
  std::string text = comment(title) + recorded_line(seen.kernel.name) + "//\n";
  text += comment(seen.launches == 1
                      ? fmt::format("One launch, at step {}:", seen.first_step)
                      : fmt::format("{} launches, the first at step {}:", seen.launches, seen.first_step));
  for (const std::string& geometry : seen.geometries.list()) text += comment("  " + geometry);
  if (seen.static_shared_bytes != 0)
    text += comment(fmt::format("It declares {} bytes of shared memory.", seen.static_shared_bytes));
  if (!seen.use) text += comment("It has no PTX, so types that its name does not give are guesses.");
  if (seen.use && seen.use->follows_loaded_pointers)
    text += comment("It follows pointers that it loads from memory.");
  for (const auto& entry : seen.other_outputs)
    text += comment(fmt::format("It writes {}, which no parameter names.", entry.second));
  return text + '\n';
}

std::string kernel_text(const KernelSurvey& seen, const Declaration& declared) {
  const bool has_bounds = seen.most_threads != 0 && seen.most_threads <= most_threads_in_block;
  std::string text = fmt::format(
      "{}__global__ void {}{}({}) {{\n}}\n", declared.opening,
      has_bounds ? fmt::format("__launch_bounds__({}) ", seen.most_threads) : "", declared.name,
      joined(declared.parameters, ",",
             [&](const Member& parameter) { return '\n' + member_text(seen, parameter, "    "); }));
  if (!declared.instantiation.empty()) text += '\n' + declared.instantiation + '\n';
  if (declared.scopes.empty()) return text;
  return fmt::format("namespace {0} {{\n\n{1}\n}}  // namespace {0}\n", joined(declared.scopes, "::"), text);
}

}  // namespace

std::string recorded_line(const std::string& kernel) {
  return comment("Recorded as: " + kernel);
}

std::string port_source(const KernelSurvey& seen, const Declaration& declared, const std::string& title) {
  std::string code =
      joined(seen.variables, "", [](const auto& entry) { return variable_text(entry.second); });
  if (seen.has_dynamic_shared) {
    code += comment("Each launch gives its size.") +
            "extern __shared__ __attribute__((aligned(16))) unsigned char dynamic_shared[];\n\n";
  }
  for (const Struct& one : declared.structs) code += struct_text(seen, one);
  code += kernel_text(seen, declared);

  std::string includes = "#include <hip/hip_runtime.h>\n";
  if (code.find("__half") != std::string::npos) includes += "#include <hip/hip_fp16.h>\n";
  if (code.find("__hip_bfloat16") != std::string::npos) includes += "#include <hip/hip_bf16.h>\n";
  return heading(seen, title) + includes + '\n' + code;
}

}  // namespace lockstep::tools
