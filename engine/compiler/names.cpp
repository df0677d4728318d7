#include "engine/compiler/names.h"

#include <array>

#include "base/error.h"
#include "base/names.h"
#include "base/parse.h"
#include "engine/compiler/compiler.h"
#include "engine/compiler/tokens.h"

namespace lockstep::engine::compiler {
namespace {

using Spellings = std::pair<std::string_view, std::string_view>;
constexpr size_t none = std::string::npos;

constexpr std::array<Spellings, 13> vector_elements{{{"char", "char"},
                                                     {"signed char", "char"},
                                                     {"unsigned char", "uchar"},
                                                     {"short", "short"},
                                                     {"unsigned short", "ushort"},
                                                     {"int", "int"},
                                                     {"unsigned int", "uint"},
                                                     {"long", "long"},
                                                     {"unsigned long", "ulong"},
                                                     {"long long", "longlong"},
                                                     {"unsigned long long", "ulonglong"},
                                                     {"float", "float"},
                                                     {"double", "double"}}};

/// Each must start a word. int64_t is `long long` under hiprtc and on Windows, and `long` elsewhere.
constexpr std::array<Spellings, 14> cuda_spellings{{{"__hip_bfloat16", "__nv_bfloat16"},
                                                    {"hip_bfloat16", "__nv_bfloat16"},
                                                    {"__hip_fp8", "__nv_fp8"},
                                                    {"__hip_fp4", "__nv_fp4"},
                                                    {"_Float16", "__half"},
                                                    {"__hip_texture*", "unsigned long"},
                                                    {"__hip_surface*", "unsigned long"},
                                                    {"ihipStream_t", "CUstream_st"},
                                                    {"ihipEvent_t", "CUevent_st"},
                                                    {"long long", "long"},
                                                    {"__lockstep_std", "std"},
                                                    {"__lockstep_", ""},
                                                    {"longlong", "long"},
                                                    {"ulonglong", "ulong"}}};

void respell(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != none;) {
    const bool is_inside_word =
        at > 0 && Token{from.substr(0, 1)}.is_word() && Token{"_" + text.substr(at - 1, 1)}.is_word();
    if (!is_inside_word) text.replace(at, from.size(), to);
    at += is_inside_word ? 1 : to.size();
  }
}

/// A recorded `long` has 64 bits, which on Windows only other types have.
std::string with_wide_longs(std::string text) {
  for (const std::string end : {",", ">", ")", "*", " const"}) {
    respell(text, "unsigned long" + end, "size_t" + end);
    // Neighbours share a comma, so one pass over ", " takes every other one.
    for (const std::string start : {"<", "(", ", ", ", "})
      respell(text, fmt::format("{}long{}", start, end), fmt::format("{}ptrdiff_t{}", start, end));
    for (const std::string stem : {"long", "ulong"}) {
      for (int lanes = 1; lanes <= 4; ++lanes)
        respell(text, fmt::format("{}{}{}", stem, lanes, end), fmt::format("{}long{}{}", stem, lanes, end));
    }
  }
  return text;
}

/// With relocatable code, nvcc and Clang make such names unique by a prefix and by a suffix.
std::string without_linkage_marks(std::string name) {
  constexpr std::string_view prefix = "__nv_static_";
  if (name.starts_with(prefix)) {
    // The length of the module's id, and that id between underscores.
    const size_t end = name.find('_', prefix.size());
    const size_t size = parse_number<uint32_t>(name.substr(prefix.size(), end - prefix.size())).value_or(0);
    if (end != none && end + size + 2 < name.size()) name.erase(0, end + size + 2);
  }
  for (const char* suffix : {" [clone .", ".static.", ".intern.", "__static__", "__intern__"})
    name.resize(std::min(name.find(suffix), name.size()));
  name = demangle(name);
  respell(name, "(anonymous namespace)::", "");
  for (size_t at = 0, end = 0; (at = name.find("_INTERNAL_")) != none && (end = name.find("::", at)) != none;)
    name.erase(at, end + 2 - at);
  return name;
}

/// Where the bracket opens that closes just before `end`.
size_t opening_of(const std::string& text, size_t end, char open, char close) {
  for (int depth = 0; end-- > 0;) {
    depth += text[end] == close ? 1 : text[end] == open ? -1 : 0;
    if (depth == 0) return text[end] == open ? end : none;
  }
  return none;
}

}  // namespace

std::string with_cuda_types(std::string demangled) {
  std::string name = without_linkage_marks(std::move(demangled));
  respell(name, " >", ">");
  for (size_t nth = 0; name.find("HIP_vector_type") != none && nth < 4 * vector_elements.size(); ++nth) {
    const auto [element, short_name] = vector_elements[nth / 4];
    respell(name, fmt::format("HIP_vector_type<{}, {}u>", element, nth % 4 + 1),
            fmt::format("{}{}", short_name, nth % 4 + 1));
  }
  for (const auto& [hip, cuda] : cuda_spellings) respell(name, hip, cuda);
  return name;
}

Instance instance_of(const std::string& mangled, const std::string& bfloat16) {
  std::string text = without_linkage_marks(mangled);
  respell(text, "__nv_bfloat16", bfloat16);
  text = with_wide_longs(text);
  // A template's name is "void NAME<ARGUMENTS>(PARAMETERS)".
  const size_t parameters = opening_of(text, text.size(), '(', ')');
  const size_t arguments = parameters == none ? none : opening_of(text, parameters, '<', '>');
  if (arguments == none || text.rfind(' ', arguments) == none) return {};
  const size_t start = text.rfind(' ', arguments) + 1;
  const size_t name = text.find_last_of(" :", arguments) + 1;
  const std::string address = "&::" + text.substr(start, parameters - start);
  return {text.substr(name, arguments - name),
          {address, fmt::format("static_cast<void (*){}>({})", text.substr(parameters), address)}};
}

}  // namespace lockstep::engine::compiler
