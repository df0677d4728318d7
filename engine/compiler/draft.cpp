#include "engine/compiler/draft.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/joined.h"
#include "engine/compiler/amd_only.h"
#include "engine/compiler/names.h"

namespace lockstep::engine::compiler {
namespace {

using Kind = Declaration::Kind;

/// Only the compiler knows whether a directive is reached, so it is made to say so in its log.
constexpr std::string_view hip_signal = "__lockstep_source_is_hip";
constexpr std::string_view unfused_signal = "__lockstep_contraction_is_off";

constexpr size_t most_errors_shown = 3;

std::string_view text_of(std::span<const Token> tokens) {
  return text_between(tokens.front(), tokens.back());
}

bool turns_contraction_off(const Directive& directive) {
  if (directive.name() != "pragma") return false;
  if (directive[2] == "STDC") return directive[3] == "FP_CONTRACT" && directive[4] == "OFF";
  for (size_t i = 4; directive[3] == "fp" && i < directive.tokens.size(); ++i) {
    if (directive[i] == "contract" && directive[i + 2] == "off") return true;
  }
  return false;
}

/// Nothing tells whether one is reached, so it counts wherever it is.
bool has_pragma_operator_against_contraction(std::span<const Token> tokens) {
  for (size_t i = 0; i + 2 < tokens.size(); ++i) {
    if (tokens[i] == "_Pragma" && tokens[i + 2].text.find("contract(off)") != std::string_view::npos)
      return true;
  }
  return false;
}

bool mentions(std::span<const Token> tokens, std::string_view word) {
  return std::ranges::any_of(tokens, [word](const Token& token) { return token == word; });
}

std::string optional_name(const std::string& header) {
  return "lockstep-optional/" + header;
}

}  // namespace

Draft::Draft(const Source& source, bool is_for_amd)
    : is_for_amd_(is_for_amd),
      flags_(read_flags(source)),
      files_(source, flags_),
      outline_(files_),
      options_(is_for_amd ? hiprtc_options(flags_) : nvrtc_options(flags_)),
      is_hip_(is_for_amd || source.path.extension() != ".cu") {
  if (source.text.find('\0') != std::string::npos) fail("it is not text");
  is_unfused_ = std::erase(options_, "--fmad=false") != 0;
  for (size_t file = 0; file < files_.size(); ++file) {
    texts_.emplace_back(files_[file]);
    for (const Inclusion& inclusion : files_[file].inclusions) redirect(file, inclusion);
    if (is_for_amd) continue;
    is_unfused_ |= has_pragma_operator_against_contraction(files_[file].tokens.code);
    for (const Directive& directive : files_[file].tokens.directives) {
      is_unfused_ |= has_pragma_operator_against_contraction(directive.tokens);
      if (turns_contraction_off(directive))
        texts_[file].replace(directive.text(), fmt::format("#warning {}", unfused_signal));
    }
  }
  // Clang exports a static device variable only if host code names it, and otherwise folds it to a constant.
  for (const Declaration& declaration : outline_.declarations()) {
    if (!is_for_amd || !declaration.is_device || declaration.kind != Kind::variable) continue;
    for (const Token& token : declaration.tokens) {
      if (token == "static" && !mentions(declaration.tokens, "__shared__"))
        texts_[declaration.file].replace(token.text, "");
    }
  }
  ask_for_instances(source.wanted);
}

std::string Draft::name_of(size_t file) const {
  std::string name = file < files_.size() ? files_[file].path.filename().string() : "";
  std::erase_if(name, [](char c) {
    return c < '-' || c > 'z' || std::string_view("/:\\").find(c) != std::string_view::npos;
  });
  return fmt::format("{}{}-{}", source_prefix, file, name);
}

void Draft::redirect(size_t file, const Inclusion& inclusion) {
  const auto include = [&](const std::string& name) {
    texts_[file].replace(inclusion.text, inclusion.is_test ? "1" : "#include \"" + name + "\"");
  };
  // Headers that were not seen may include the same file again, from the disk.
  if (inclusion.file)
    return include(files_.is_complete() ? name_of(*inclusion.file)
                                        : files_[*inclusion.file].path.generic_string());
  if (inclusion.is_test) return;
  const HeaderKind kind = kind_of_header(inclusion.name);
  if (kind == HeaderKind::host) texts_[file].replace(inclusion.text, "");
  if (kind == HeaderKind::device_library) include(optional_name(*libraries_.insert(inclusion.name).first));
}

void Draft::ask_for_instances(const std::vector<std::string>& wanted) {
  std::set<std::string_view> defined;
  for (const Declaration& declaration : outline_.declarations()) {
    if (declaration.is_kernel && !declaration.body.empty())
      defined.insert(declaration.names.begin(), declaration.names.end());
    // A macro may be given the name.
    if (!declaration.is_kernel || !declaration.names.empty()) continue;
    for (const Token& token : declaration.tokens) defined.insert(token.text);
  }
  bool has_old_bfloat16 = false;
  bool has_new_bfloat16 = false;
  for (size_t file = 0; file < files_.size(); ++file) {
    has_old_bfloat16 |= mentions(files_[file].tokens.code, "hip_bfloat16");
    has_new_bfloat16 |= mentions(files_[file].tokens.code, "__hip_bfloat16");
  }
  const char* bfloat16 = has_new_bfloat16   ? "__hip_bfloat16"
                         : has_old_bfloat16 ? "hip_bfloat16"
                         : is_hip_          ? "__hip_bfloat16"
                                            : "__nv_bfloat16";
  for (const std::string& kernel : std::set(wanted.begin(), wanted.end())) {
    Instance instance = instance_of(kernel, bfloat16);
    if (defined.contains(instance.name)) instances_.push_back(std::move(instance.expressions));
  }
}

Program Draft::program() const {
  Program program{"#include \"lockstep/runtime.h\"\n", own_headers(), options_};
  if (is_hip_) program.options.emplace_back("-D__LOCKSTEP_HIP");
  if (is_unfused_) program.options.insert(program.options.end(), {"--fmad=false", "-D__LOCKSTEP_UNFUSED"});
  for (const std::string_view header : implied_headers_)
    program.text += fmt::format("#include \"{}\"\n", header);
  for (const size_t file : {SourceFiles::of_flags, SourceFiles::of_source, files_.size()})
    program.text += fmt::format("#include \"{}\"\n", name_of(file));

  for (size_t file = 0; file < files_.size(); ++file)
    program.headers.push_back({name_of(file), texts_[file].text()});
  for (const std::string& name : libraries_) {
    const std::string text = fmt::format("#if __has_include(<{0}>)\n#include <{0}>\n#endif\n", name);
    program.headers.push_back({optional_name(name), tries_libraries_ ? text : "\n"});
  }
  std::string instances;
  for (size_t nth = 0; nth < instances_.size(); ++nth) {
    if (!instances_[nth].empty())
      instances +=
          fmt::format("inline void __lockstep_instance_{}() {{ (void)({}); }}", nth, instances_[nth].front());
    instances += '\n';
  }
  program.headers.push_back({name_of(files_.size()), instances + '\n'});
  return program;
}

bool Draft::revise(const Attempt& attempt) {
  if (take_signals(attempt.log)) return true;
  if (!attempt.image.empty()) return false;
  const std::vector<Diagnostic> errors = errors_in(attempt.log);
  const bool has_new_headers = add_implied_headers(errors);
  if (drop_host_code(errors) || has_new_headers || drop_instances(errors)) return true;
  if (drop_libraries(errors)) return true;
  if (is_for_amd_) return false;
  // All needs are found before any is confined, since that changes what an error's place holds.
  std::vector<std::pair<const Diagnostic*, std::string>> needs;
  std::set<std::vector<const Declaration*>> places;
  for (const Diagnostic& error : errors) {
    if (std::string need = need_behind(error); !need.empty() && places.insert(declarations_at(error)).second)
      needs.emplace_back(&error, std::move(need));
  }
  bool has_changed = false;
  for (const auto& [error, need] : needs) has_changed |= confine(*error, need);
  return has_changed;
}

bool Draft::take_signals(const std::string& log) {
  const bool was_hip = std::exchange(is_hip_, is_hip_ || log.find(hip_signal) != std::string::npos);
  // What was reached as CUDA says nothing about the source as HIP.
  if (is_hip_ != was_hip) return true;
  return !std::exchange(is_unfused_, is_unfused_ || log.find(unfused_signal) != std::string::npos) &&
         is_unfused_;
}

bool Draft::drop_host_code(const std::vector<Diagnostic>& errors) {
  std::set<const Declaration*> faulty;
  for (const Diagnostic& error : errors) {
    for (const Declaration* declaration : declarations_at(error)) {
      const bool is_in_body = !declaration->body.empty() && declaration->kind == Kind::function &&
                              !emptied_.contains(declaration) &&
                              error.line >= declaration->definition.front().line;
      const bool has_failed = declaration->kind == Kind::assertion && error.says("static assert");
      // A class's layout depends on whether it has a virtual function.
      if (declaration->is_host && !is_in_body && !has_failed &&
          !(declaration->is_member && mentions(declaration->tokens, "virtual")))
        faulty.insert(declaration);
    }
  }
  bool has_changed = false;
  for (const Declaration& declaration : outline_.declarations()) {
    if (!declaration.is_host || removed_.contains(&declaration)) continue;
    if (faulty.contains(&declaration) || declaration.kind == Kind::variable) {
      has_changed |= remove(declaration);
    } else if (declaration.kind == Kind::function && !declaration.body.empty() &&
               emptied_.insert(&declaration).second) {
      texts_[declaration.file].replace_code(text_of(declaration.definition), ";");
      has_changed = true;
    }
  }
  return has_changed;
}

bool Draft::add_implied_headers(const std::vector<Diagnostic>& errors) {
  const size_t before = implied_headers_.size();
  for (const Diagnostic& error : errors) {
    const auto is_host = [](const Declaration* declaration) { return declaration->is_host; };
    if (std::ranges::any_of(declarations_at(error), is_host)) continue;
    std::vector<std::string> words = error.quoted();
    for (const Token& token : line_of(error)) words.emplace_back(token.text);
    for (const std::string& word : words) {
      const auto declares = [&](const Declaration& declaration) {
        return !declaration.is_member && std::ranges::count(declaration.names, word) != 0;
      };
      const std::string_view header = header_implied_by(word);
      if (!header.empty() && std::ranges::none_of(outline_.declarations(), declares))
        implied_headers_.insert(header);
    }
  }
  return implied_headers_.size() > before;
}

bool Draft::drop_instances(const std::vector<Diagnostic>& errors) {
  std::set<size_t> failed;
  for (const Diagnostic& error : errors) {
    if (error.file == files_.size() && error.line - 1 < instances_.size() &&
        !instances_[error.line - 1].empty())
      failed.insert(error.line - 1);
  }
  for (const size_t nth : failed) instances_[nth].erase(instances_[nth].begin());
  return !failed.empty();
}

bool Draft::drop_libraries(const std::vector<Diagnostic>& errors) {
  if (std::ranges::all_of(errors, [](const Diagnostic& error) { return error.file.has_value(); }))
    return false;
  return !libraries_.empty() && std::exchange(tries_libraries_, false);
}

bool Draft::confine(const Diagnostic& error, const std::string& need) {
  const std::vector<const Declaration*> around = declarations_at(error);
  bool has_changed = false;
  for (const Declaration* declaration : around) {
    if (declaration->body.empty() || !emptied_.insert(declaration).second) continue;
    texts_[declaration->file].replace_code(text_of(declaration->body), "{ " + body_that_needs(need) + " }");
    has_changed = true;
  }
  if (has_changed || around.empty() || around.front()->names.empty()) return has_changed;

  // Its overloads and specialisations go too, so that no use of it silently means something else.
  const Declaration& faulty = *around.front();
  std::vector<const Declaration*> namesakes{&faulty};
  for (const Declaration& other : outline_.declarations()) {
    if (!other.is_member && faulty.names.front() != "operator" &&
        std::ranges::find_first_of(other.names, faulty.names) != other.names.end())
      namesakes.push_back(&other);
  }
  if (std::ranges::any_of(namesakes, &Declaration::is_kernel)) return false;
  for (const Declaration* declaration : namesakes) {
    has_changed |= remove(*declaration);
    for (const std::string_view name : declaration->names) needs_.emplace(name, need);
  }
  return has_changed;
}

bool Draft::remove(const Declaration& declaration) {
  if (!removed_.insert(&declaration).second) return false;
  texts_[declaration.file].replace_code(text_of(declaration.tokens), "");
  const std::span<const Declaration> all = outline_.declarations();
  for (const Declaration& member : all.subspan(&declaration - all.data() + 1)) {
    if (member.file != declaration.file || &member.tokens.back() > &declaration.tokens.back()) break;
    removed_.insert(&member);
  }
  return true;
}

std::vector<const Declaration*> Draft::declarations_at(const Diagnostic& error) const {
  std::vector<const Declaration*> found;
  for (const Declaration& declaration : outline_.declarations()) {
    if (error.file && declaration.covers(*error.file, error.line) && !removed_.contains(&declaration))
      found.push_back(&declaration);
  }
  return found;
}

std::span<const Token> Draft::line_of(const Diagnostic& error) const {
  if (!error.file || *error.file >= files_.size()) return {};
  return std::ranges::equal_range(files_[*error.file].tokens.code, error.line, {}, &Token::line);
}

std::string Draft::need_behind(const Diagnostic& error) const {
  if (std::string need = compiler::need_behind(error, line_of(error), is_for_amd_); !need.empty())
    return need;
  std::vector<std::string> words = error.quoted();
  for (const Token& token : line_of(error)) words.emplace_back(token.text);
  for (const std::string& word : words) {
    if (const auto found = needs_.find(word); found != needs_.end()) return found->second;
  }
  for (size_t file = 0; file < files_.size() && error.is_of_unknown_name(); ++file) {
    if (const std::string_view library = library_opened_by(files_[file].tokens.code); !library.empty())
      return std::string(library);
  }
  return {};
}

std::string Draft::describe(const Diagnostic& error) const {
  std::string message = error.message;
  for (size_t at = 0; (at = message.find("__lockstep_")) != std::string::npos;)
    message.erase(at, std::string_view("__lockstep_").size());
  if (!error.file || *error.file >= files_.size()) return "error: " + message;
  if (*error.file == SourceFiles::of_flags) return "error in the flags: " + message;
  const std::filesystem::path folder = files_[SourceFiles::of_source].path.parent_path();
  return fmt::format("{}:{}{}: error: {}", files_[*error.file].path.lexically_proximate(folder).string(),
                     error.line, error.column != 0 ? fmt::format(":{}", error.column) : "", message);
}

void Draft::fail_with(const Attempt& attempt) const {
  std::vector<Diagnostic> errors = errors_in(attempt.log);
  for (const Diagnostic& error : errors) {
    if (const std::string need = need_behind(error); !need.empty()) {
      fail<Unsupported>("it needs {}, which {} lacks: {}", need,
                        is_for_amd_ ? "hiprtc" : "the HIP for cpu and cuda", describe(error));
    }
  }
  if (errors.empty()) fail("the compiler failed: {}", attempt.log.substr(0, attempt.log.find('\n')));
  errors.resize(std::min(errors.size(), most_errors_shown));
  fail("{}", joined(errors, "; ", [this](const Diagnostic& error) { return describe(error); }));
}

}  // namespace lockstep::engine::compiler
