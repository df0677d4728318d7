#include "engine/compiler/amd_only.h"

#include <algorithm>

#include "base/parse.h"

namespace lockstep::engine::compiler {
namespace {

constexpr std::string_view need_instruction = "lockstep_needs ";
constexpr std::string_view amd_assembly = "AMD's inline assembly";
constexpr std::string_view amd_mnemonics =
    "s_* v_* ds_* buffer_* flat_* global_* image_* scratch_* tbuffer_*";
constexpr std::string_view amd_functions = "__ockl_* __ocml_* __llvm_* llvm.*";

/// The namespaces and prefixes of the headers that are left out.
constexpr std::string_view libraries =
    "at c10 cub cuda hipcub nvcuda rocprim rocwmma thrust wmma curand* hiprand* rocrand* __hip_fp* __nv_fp* "
    "__nv_cvt_* __hip_cvt_*";

/// What hiprtc has, and device/ lacks.
constexpr std::string_view missing_from_nvrtc =
    "__builtin_* __amd* amd_* __hip_* __atomic_* __scoped_atomic_* __ATOMIC_* __HIP_* __AMDGCN_* HIP_* "
    "CUDART_* "
    "__bf16 __fp16 ext_vector_type __vector_size__ hipC* hipFloatComplex hipDoubleComplex make_hip* cuC* "
    "cuFloatComplex cuDoubleComplex make_cu* __bitextract_u64 __bitinsert_u64 __lastbit_u32_u64 __fns32 "
    "__fns64 "
    "__mbcnt_* __smid __clock* wall_clock64 __named_sync __barrier __work_group_barrier __reduce_* powi "
    "powif "
    "__get_dynamicgroupbaseptr __hisinf2 isgreater* isless* isnormal isunordered surfCubemapLayered*";

std::string missing_member(const Diagnostic& error, bool is_for_amd) {
  const std::vector<std::string> names = error.quoted();
  if (names.size() < 2) return {};
  if (is_for_amd) return error.says("in namespace 'std'") ? "std::" + names[0] : "";
  const bool is_ours =
      is_listed(names[0], "std std::* __lockstep_* HIP_vector_type* __half* cooperative_groups*");
  return error.says("has no member") && is_ours ? names[0] + "::" + names[1] : "";
}

/// What a line of inline assembly needs, or nothing.
std::string need_of_assembly(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  if (line.starts_with(need_instruction)) return std::string(line.substr(need_instruction.size()));
  const std::string_view word = line.substr(0, line.find_first_of(" \t;"));
  const bool is_amd = line.starts_with("; ") || (is_listed(word, amd_mnemonics) && !word.ends_with(':'));
  return std::string(is_amd ? amd_assembly : "");
}

/// The words of a line of PTX that may be the names of functions or variables.
std::vector<std::string_view> names_in(std::string_view line) {
  constexpr std::string_view separators = " \t,;()[]{}=+";
  std::vector<std::string_view> names;
  line = line.substr(0, line.find("//"));
  for (size_t start = 0, end = 0; (start = line.find_first_not_of(separators, end)) < line.size();) {
    end = line.find_first_of(separators, start);
    const std::string_view word = line.substr(start, end - start);
    if (Token{word}.is_word() && word != "func_retval0") names.push_back(word);
  }
  return names;
}

}  // namespace

std::string need_behind(const Diagnostic& error, std::span<const Token> line, bool is_for_amd) {
  if (std::string member = missing_member(error, is_for_amd); !member.empty()) return member;
  for (const std::string& name : error.is_of_unknown_name() ? error.quoted() : std::vector<std::string>()) {
    if (is_listed(name, libraries)) return name;
    if (!is_for_amd && (is_listed(name, missing_from_nvrtc) || is_listed(name, amd_functions))) return name;
  }
  // NVRTC does not name a namespace that it lacks.
  for (size_t i = 0; i < line.size(); ++i) {
    const bool is_scope = (i + 1 < line.size() && line[i + 1] == "::") || error.says("namespace name");
    if (is_scope && line[i].is_one_of(libraries)) return std::string(line[i].text);
    if (!is_for_amd && line[i] == "vector_size") return "vector_size";
  }
  return std::string(!is_for_amd && error.says("asm constraint") ? amd_assembly : "");
}

std::string_view library_opened_by(std::span<const Token> code) {
  for (size_t i = 0; i + 2 < code.size(); ++i) {
    if (code[i] == "using" && code[i + 1] == "namespace" && code[i + 2].is_one_of(libraries))
      return code[i + 2].text;
  }
  return {};
}

std::string body_that_needs(const std::string& what) {
  return "asm volatile(\"" + std::string(need_instruction) + what + "\"); __trap();";
}

Compiled with_needs_resolved(std::string_view ptx) {
  std::map<std::string, std::string> needs;
  std::map<std::string, std::set<std::string>> users;
  std::vector<std::string> kernels;
  std::string text;
  std::string current;
  bool is_in_assembly = false;
  bool lacks_body = false;
  for (std::string line : split(ptx, '\n')) {
    if (line.ends_with(" inline asm")) {
      is_in_assembly = line.ends_with("begin inline asm");
    } else if (const std::string need = is_in_assembly ? need_of_assembly(line) : ""; !need.empty()) {
      needs.emplace(current, need);
      line = "\ttrap;";
    } else if (!is_in_assembly && line.starts_with('.') && !names_in(line).empty()) {
      current = names_in(line).front();
      if (line.find(".entry") != std::string::npos) kernels.push_back(current);
      lacks_body = line.starts_with(".extern .func") && is_listed(current, amd_functions);
      if (lacks_body) {
        needs.emplace(current, current);
        line.erase(0, std::string_view(".extern ").size());
      }
    } else if (lacks_body && line == ";") {
      line = "{ trap; }";
    }
    for (const std::string_view name : names_in(line)) users[std::string(name)].insert(current);
    text.append(line) += '\n';
  }

  std::vector<std::string> left;
  left.reserve(needs.size());
  for (const auto& [name, need] : needs) left.push_back(name);
  while (!left.empty()) {
    const std::string name = std::move(left.back());
    left.pop_back();
    for (const std::string& user : users[name]) {
      if (needs.emplace(user, needs[name]).second) left.push_back(user);
    }
  }
  Compiled compiled{Bytes(text.begin(), text.end())};
  for (const std::string& kernel : kernels) {
    if (needs.contains(kernel)) compiled.amd_only[kernel] = needs[kernel];
  }
  return compiled;
}

}  // namespace lockstep::engine::compiler
