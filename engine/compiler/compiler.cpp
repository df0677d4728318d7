#include "engine/compiler/compiler.h"

#include <algorithm>
#include <array>

#include "base/cache.h"
#include "base/error.h"
#include "base/os/this_process.h"
#include "engine/compiler/amd_only.h"
#include "engine/compiler/draft.h"

namespace lockstep::engine::compiler {
namespace {

/// Each can bring in headers from anywhere, whose changes the cache would miss.
constexpr std::array steering_variables{"HIPRTC_COMPILE_OPTIONS_APPEND", "HIPRTC_LINK_OPTIONS_APPEND",
                                        "AMD_COMGR_DRIVER_OPTIONS_APPEND"};

/// Raise it when a draft is revised differently, which changes the result as much as the source does.
constexpr int revision_rules = 1;

Hash key_of(const Program& program, const Library& library, const std::string& target) {
  std::string inputs = fmt::format("{} {} {}", revision_rules, library.identity(), target);
  const auto add = [&](const std::string& text) { inputs += to_string(hash128(as_bytes(text))); };
  add(program.text);
  for (const std::string& option : program.options) add(option);
  for (const auto& [name, text] : program.headers) {
    add(name);
    add(text);
  }
  return hash128(as_bytes(inputs));
}

Bytes compile(Draft& draft, const Library& library, const std::string& target) {
  const auto is_set = [](const char* name) { return !environment_variable(name).empty(); };
  const bool is_cached = draft.files().is_complete() && std::ranges::none_of(steering_variables, is_set);
  const Cache cache(library.is_for_amd() ? "hip" : "ptx");
  const Hash key = key_of(draft.program(), library, target);
  if (std::optional<Bytes> found = is_cached ? cache.find(key) : std::nullopt) return std::move(*found);

  const std::vector<std::string> target_options = library.target_options(target);
  Attempt attempt;
  // Every revision is for good, so this ends.
  do {
    Program program = draft.program();
    program.options.insert(program.options.end(), target_options.begin(), target_options.end());
    attempt = library.compile(program);
  } while (draft.revise(attempt));
  if (attempt.image.empty()) draft.fail_with(attempt);
  if (is_cached) cache.keep(key, attempt.image);
  return std::move(attempt.image);
}

/// PTX must be ASCII.
std::string as_ptx_string(const std::filesystem::path& path) {
  std::string text = "\"";
  for (const unsigned char c : path.generic_string()) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    text += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return text + '"';
}

}  // namespace

Compiled compile_for_amd(const Source& source, const std::string& target,
                         const std::filesystem::path& runtime_path) {
  const Library library = Library::hiprtc(runtime_path);
  Draft draft(source, true);
  return {compile(draft, library, target)};
}

Compiled compile_to_ptx(const Source& source, const std::string& architecture) {
  const Library library = Library::nvrtc();
  Draft draft(source, false);
  std::string ptx(as_text(compile(draft, library, architecture)));
  // Line information must lead to the user's files.
  for (size_t file = SourceFiles::of_source; file < draft.files().size(); ++file) {
    const size_t name = ptx.find(draft.name_of(file) + '"');
    if (name == std::string::npos) continue;
    const size_t start = ptx.rfind('"', name);
    ptx.replace(start, ptx.find('"', name) + 1 - start, as_ptx_string(draft.files()[file].path));
  }
  return with_needs_resolved(ptx);
}

}  // namespace lockstep::engine::compiler
