#pragma once

// A source with every file of the user's that it may include, read once. Conditions are not evaluated, so
// that covers too much and never too little.

#include <deque>
#include <filesystem>
#include <map>
#include <optional>

#include "engine/compiler/flags.h"
#include "engine/compiler/tokens.h"

namespace lockstep::engine::compiler {

/// An #include, or a use of __has_include.
struct Inclusion {
  std::string_view text;  ///< All of it, within the file.
  std::string name;
  std::optional<size_t> file;  ///< Nothing unless it is one of the user's.
  bool is_test = false;
};

struct SourceFile {
  std::filesystem::path path;
  std::string text;
  Tokens tokens;
  std::vector<Inclusion> inclusions;
};

class SourceFiles {
 public:
  /// The directives of the flags, which have no path, and the source itself.
  static constexpr size_t of_flags = 0;
  static constexpr size_t of_source = 1;

  SourceFiles(const Source& source, const Flags& flags);
  SourceFiles(const SourceFiles&) = delete;
  SourceFiles& operator=(const SourceFiles&) = delete;

  size_t size() const { return files_.size(); }
  const SourceFile& operator[](size_t nth) const { return files_[nth]; }

  /// False if only preprocessing would tell what is included, as when a macro names a file.
  bool is_complete() const { return is_complete_; }

 private:
  size_t add(const std::filesystem::path& path, std::string text);
  void follow(SourceFile& file, const Directive& directive, size_t opening, bool is_test);
  std::optional<size_t> find(const std::filesystem::path& folder, const std::string& name);

  std::vector<std::filesystem::path> folders_;
  std::deque<SourceFile> files_;  ///< Tokens point into them.
  std::map<std::filesystem::path, size_t> numbers_;
  bool is_complete_ = true;
};

}  // namespace lockstep::engine::compiler
