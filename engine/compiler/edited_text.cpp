#include "engine/compiler/edited_text.h"

namespace lockstep::engine::compiler {

void EditedText::replace(std::string_view part, std::string with) {
  const size_t begin = offset_of(part);
  blank(begin, begin + part.size());
  insertions_[begin] = std::move(with);
}

void EditedText::replace_code(std::string_view part, std::string with) {
  size_t begin = offset_of(part);
  const size_t end = begin + part.size();
  for (const Directive& directive : file_.tokens.directives) {
    const size_t start = offset_of(directive.text());
    if (start < begin || start >= end || directive.name() == "include") continue;
    blank(begin, start);
    begin = start + directive.text().size();
  }
  blank(begin, end);
  // At the end, since the start may lie in a branch that is not taken.
  insertions_[end - 1] = std::move(with);
}

void EditedText::blank(size_t begin, size_t end) {
  for (size_t i = begin; i < end; ++i) text_[i] = text_[i] == '\n' ? '\n' : ' ';
  insertions_.erase(insertions_.lower_bound(begin), insertions_.lower_bound(end));
}

std::string EditedText::text() const {
  std::string text;
  size_t done = 0;
  for (const auto& [offset, inserted] : insertions_) {
    text.append(text_, done, offset - done).append(inserted);
    done = offset;
  }
  return text.append(text_, done) += '\n';
}

}  // namespace lockstep::engine::compiler
