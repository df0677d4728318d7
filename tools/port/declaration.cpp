#include "tools/port/declaration.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/joined.h"

namespace lockstep::tools {
namespace {

using Kind = Field::Kind;

/// Nothing unless it has a type for each recorded parameter.
std::optional<Signature> full_signature(const trace::Kernel& kernel) {
  std::optional<Signature> signature = signature_of(kernel.name);
  if (signature && signature->parameters.size() != kernel.parameters.size()) signature.reset();
  return signature;
}

std::vector<Field> fields_of(const KernelSurvey& seen, uint32_t parameter) {
  return {std::ranges::lower_bound(seen.fields, parameter, {}, &Field::parameter),
          std::ranges::upper_bound(seen.fields, parameter, {}, &Field::parameter)};
}

bool is_handle(const Field& field) {
  return field.kind == Kind::texture || field.kind == Kind::surface;
}

/// The start of a name for what holds that field.
const char* role_of(const KernelSurvey& seen, const Field& field) {
  if (field.kind == Kind::number) return "value";
  if (field.kind != Kind::address) return to_string(field.kind);
  if (seen.is_output(field.offset)) return "out";
  return seen.pointers.contains(field.offset) && seen.may_read(field.offset) ? "in" : "pointer";
}

std::string type_of(const KernelSurvey& seen, const Field& field) {
  if (field.kind == Kind::number) return spelling_of(field.element);
  if (is_handle(field)) return field.kind == Kind::texture ? "hipTextureObject_t" : "hipSurfaceObject_t";
  const std::optional<image::Element> stored = stored_element(seen, field.offset);
  return (seen.may_write(field.offset) ? "" : "const ") + (stored ? spelling_of(*stored) : "void") + '*';
}

/// 1 for a field that can only be declared as bytes.
uint32_t alignment_of(const Field& field) {
  return field.kind == Kind::zeros || field.kind == Kind::tensor_map ? 1 : field.size;
}

/// Whether a value with that alignment lands on the parameter's offset.
bool lands(const trace::Kernel& kernel, uint32_t parameter, uint64_t alignment) {
  const trace::Parameter before = parameter == 0 ? trace::Parameter() : kernel.parameters[parameter - 1];
  return round_up(uint64_t{before.offset} + before.size, alignment) == kernel.parameters[parameter].offset;
}

/// A struct for a parameter. A field that cannot have its own alignment there is declared as bytes.
Struct struct_for(const KernelSurvey& seen, uint32_t parameter) {
  const auto [start, size] = seen.kernel.parameters[parameter];
  const std::vector<Field> fields = fields_of(seen, parameter);
  uint64_t wanted = 1;
  for (const Field& field : fields) wanted = std::max<uint64_t>(wanted, alignment_of(field));
  uint64_t alignment = 0;
  for (uint64_t tried = 1; tried <= size && size % tried == 0 && alignment < wanted; tried *= 2) {
    if (lands(seen.kernel, parameter, tried)) alignment = tried;
  }
  if (alignment == 0)
    fail("no C++ type puts the {} bytes of parameter {} at offset {}", size, parameter, start);

  Struct declared{fmt::format("Parameter{}", parameter), static_cast<uint32_t>(alignment)};
  for (const Field& field : fields) {
    const uint32_t own = alignment_of(field);
    const std::string name = fmt::format("{}_at_{}", role_of(seen, field), field.offset);
    const bool is_typed = own == field.size && own <= alignment && (field.offset - start) % own == 0;
    if (is_typed && own == alignment) declared.alignment = 0;
    declared.members.push_back(
        {is_typed ? type_of(seen, field) + ' ' + name : fmt::format("unsigned char {}[{}]", name, field.size),
         {field}});
  }
  return declared;
}

/// The signature's own type in HIP's spelling. Nothing if HIP lacks it, or would lay it out otherwise.
std::optional<ParameterType> in_hip(const ParameterType& type, const KernelSurvey& seen, uint32_t parameter) {
  const std::optional<ValueType> value = find_value_type(type.base);
  const uint32_t size = seen.kernel.parameters[parameter].size;
  // CUDA's handles are integers, and HIP's are pointers.
  if (std::ranges::any_of(fields_of(seen, parameter), is_handle)) return std::nullopt;
  if (!type.is_pointer()) {
    // HIP aligns a vector of 32 bytes to all of them.
    const bool suits =
        value && value->size() == size && size <= 16 && lands(seen.kernel, parameter, value->alignment);
    return suits ? std::optional(ParameterType{value->spelling}) : std::nullopt;
  }
  if (size != 8 || !lands(seen.kernel, parameter, 8)) return std::nullopt;
  if (value) return ParameterType{value->spelling, type.suffix};
  return type.base == "void" || is_free_identifier(type.base) ? std::optional(type) : std::nullopt;
}

/// With the first qualifier in front, as people write it.
std::string spelt(const ParameterType& type) {
  constexpr std::string_view qualifier = " const";
  if (!type.suffix.starts_with(qualifier)) return type.base + type.suffix;
  return "const " + type.base + type.suffix.substr(qualifier.size());
}

/// How a template declares the parameter for that argument: "class", or the type of a literal. Empty if it is
/// neither a plain type nor a plain literal.
std::string template_parameter_for(const std::string& argument) {
  if (find_value_type(argument)) return "class";
  if (argument == "true" || argument == "false") return "bool";
  const size_t digits = std::min(argument.find_first_not_of("-0123456789"), argument.size());
  const std::map<std::string, std::string> types{{"", "int"},         {"u", "unsigned"},
                                                 {"l", "ptrdiff_t"},  {"ul", "size_t"},
                                                 {"ll", "long long"}, {"ull", "unsigned long long"}};
  const auto type = types.find(argument.substr(digits));
  return digits == 0 || type == types.end() ? "" : type->second;
}

/// Whether the name, apart from its parameters, can be declared again. Several instantiations of a template
/// would need one file, and one body that suits them all.
bool can_keep_name(const Signature& signature, const PortName& name) {
  if (!is_free_identifier(signature.name) || !std::ranges::all_of(signature.scopes, is_free_identifier))
    return false;
  const auto& arguments = signature.template_arguments;
  return !arguments || (!name.has_namesakes && !arguments->empty() &&
                        std::ranges::none_of(*arguments, &std::string::empty, template_parameter_for));
}

/// Makes a template of the declaration, and replaces each of `types` that is an argument by its parameter.
void add_template(const std::vector<std::string>& arguments, std::vector<std::optional<ParameterType>>& types,
                  Declaration& declared) {
  const std::string instantiated = joined(types, ", ", [](const auto& type) { return spelt(*type); });
  std::vector<std::string> heads;
  std::vector<std::string> given;
  for (const std::string& argument : arguments) {
    const std::optional<ValueType> value = find_value_type(argument);
    const std::string name = fmt::format("{}{}", value ? 'T' : 'N', heads.size());
    heads.push_back(template_parameter_for(argument) + ' ' + name);
    given.push_back(value ? value->spelling : argument);
    for (std::optional<ParameterType>& type : types) {
      if (type->base == given.back()) type->base = name;
    }
  }
  declared.opening = fmt::format("template <{}>\n", joined(heads, ", "));
  declared.instantiation =
      fmt::format("template __global__ void {}<{}>({});", declared.name, joined(given, ", "), instantiated);
}

Member declare_parameter(const KernelSurvey& seen, uint32_t nth, const std::optional<ParameterType>& type,
                         Declaration& declared) {
  const std::vector<Field> fields = fields_of(seen, nth);
  const std::string name = fmt::format("{}{}", fields.size() == 1 ? role_of(seen, fields[0]) : "value", nth);
  if (type) return {spelt(*type) + ' ' + name, fields};
  if (fields.size() == 1 && alignment_of(fields[0]) == fields[0].size &&
      lands(seen.kernel, nth, fields[0].size))
    return {type_of(seen, fields[0]) + ' ' + name, fields};
  return {fmt::format("{} p{}", declared.structs.emplace_back(struct_for(seen, nth)).name, nth)};
}

}  // namespace

std::optional<image::Element> stored_element(const KernelSurvey& seen, uint32_t offset) {
  const auto parameter = std::ranges::find(seen.kernel.parameters, offset, &trace::Parameter::offset);
  if (const auto signature =
          parameter != seen.kernel.parameters.end() ? full_signature(seen.kernel) : std::nullopt) {
    const ParameterType& type = signature->parameters[parameter - seen.kernel.parameters.begin()];
    const std::optional<ValueType> value = find_value_type(type.base);
    if (value && std::ranges::count(type.suffix, '*') == 1) return value->element;
  }
  const auto stored = seen.stored_types.find(offset);
  return stored == seen.stored_types.end() ? std::nullopt : image::parse_element(stored->second);
}

Declaration declare(const KernelSurvey& seen, const PortName& name) {
  const trace::Kernel& kernel = seen.kernel;
  const std::optional<Signature> signature = full_signature(kernel);
  std::vector<std::optional<ParameterType>> types(kernel.parameters.size());
  for (uint32_t nth = 0; signature && nth < types.size(); ++nth)
    types[nth] = in_hip(signature->parameters[nth], seen, nth);

  Declaration declared;
  for (const std::optional<ParameterType>& type : types) {
    const bool is_users = type && is_free_identifier(type->base);
    if (is_users && std::ranges::count(declared.structs, type->base, &Struct::name) == 0)
      declared.structs.push_back({type->base});
  }
  const auto is_known = [](const std::optional<ParameterType>& type) { return type.has_value(); };
  if (signature && can_keep_name(*signature, name) && std::ranges::all_of(types, is_known)) {
    declared.scopes = signature->scopes;
    declared.name = signature->name;
    if (signature->template_arguments) add_template(*signature->template_arguments, types, declared);
  } else {
    declared.opening = "extern \"C\" ";
    declared.is_renamed = kernel.name.starts_with("_Z") || !is_free_identifier(kernel.name);
    declared.name = declared.is_renamed ? name.stem : kernel.name;
  }
  for (uint32_t nth = 0; nth < types.size(); ++nth)
    declared.parameters.push_back(declare_parameter(seen, nth, types[nth], declared));
  return declared;
}

}  // namespace lockstep::tools
