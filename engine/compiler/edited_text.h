#pragma once

#include <map>
#include <string>

#include "engine/compiler/includes.h"

namespace lockstep::engine::compiler {

/// A copy of a file, in which every line keeps its number. Parts are named by views of the original.
class EditedText {
 public:
  explicit EditedText(const SourceFile& file) : file_(file), text_(file.text) {}

  /// `with` is one line.
  void replace(std::string_view part, std::string with);

  /// As replace(), but the directives in the part stay, other than #include.
  void replace_code(std::string_view part, std::string with);

  std::string text() const;

 private:
  size_t offset_of(std::string_view part) const { return part.data() - file_.text.data(); }
  void blank(size_t begin, size_t end);

  const SourceFile& file_;
  std::string text_;
  std::map<size_t, std::string> insertions_;  ///< By the offset before which they go.
};

}  // namespace lockstep::engine::compiler
