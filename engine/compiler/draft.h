#pragma once

// A source as a compiler is shown it. The first attempt changes nothing but the way to its headers. After a
// failure the draft gives up what no kernel can depend on, and the compiler tries again:
//
//   1. Host functions lose their bodies, host variables go, and so does other host code that holds an error.
//   2. A header is added for a name that hipcc would have known.
//   3. A kernel's instance that the source cannot name is no longer asked for.
//   4. The system's device libraries are left out if they do not compile.
//   5. For NVRTC, a function that needs AMD loses its body, and marks the kernels that reach it.
//
// No kernel that may run is changed, and any other error is final.

#include <set>

#include "engine/compiler/diagnostics.h"
#include "engine/compiler/edited_text.h"
#include "engine/compiler/library.h"
#include "engine/compiler/outline.h"

namespace lockstep::engine::compiler {

class Draft {
 public:
  Draft(const Source& source, bool is_for_amd);

  const SourceFiles& files() const { return files_; }

  /// Without the options that choose a target.
  Program program() const;

  /// Whether the attempt has led to a change, so that another is due. One that succeeded can do that too.
  bool revise(const Attempt& attempt);

  /// Throws what a failed attempt means, as compiler.h describes it.
  [[noreturn]] void fail_with(const Attempt& attempt) const;

  /// What the compiler knows one of files() as.
  std::string name_of(size_t file) const;

 private:
  void redirect(size_t file, const Inclusion& inclusion);
  void ask_for_instances(const std::vector<std::string>& wanted);
  bool take_signals(const std::string& log);
  bool drop_host_code(const std::vector<Diagnostic>& errors);
  bool add_implied_headers(const std::vector<Diagnostic>& errors);
  bool drop_instances(const std::vector<Diagnostic>& errors);
  bool drop_libraries(const std::vector<Diagnostic>& errors);
  bool confine(const Diagnostic& error, const std::string& need);
  bool remove(const Declaration& declaration);

  /// Those on the error's line that are still there, each class before its members.
  std::vector<const Declaration*> declarations_at(const Diagnostic& error) const;
  std::span<const Token> line_of(const Diagnostic& error) const;
  std::string need_behind(const Diagnostic& error) const;
  std::string describe(const Diagnostic& error) const;

  bool is_for_amd_;
  Flags flags_;
  SourceFiles files_;
  Outline outline_;
  std::vector<EditedText> texts_;
  std::vector<std::string> options_;
  /// A .cu file is CUDA until it includes a header of HIP's.
  bool is_hip_;
  bool is_unfused_ = false;
  /// The headers of device libraries that the user does not have, and the system may.
  std::set<std::string> libraries_;
  bool tries_libraries_ = true;
  std::set<std::string_view> implied_headers_;
  /// For each instance, the expressions that are yet to fail. They follow the last of the files.
  std::vector<std::vector<std::string>> instances_;
  std::set<const Declaration*> removed_;
  std::set<const Declaration*> emptied_;
  /// The names that were removed because they need something, with what that is.
  std::map<std::string_view, std::string> needs_;
};

}  // namespace lockstep::engine::compiler
