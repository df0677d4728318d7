#include "module/ptx/slices.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

namespace lockstep::module::ptx {
namespace {

/// The position of the last character of the comment or string that starts at `at`, or `at` if none does.
size_t skip_quoted(std::string_view text, size_t at) {
  size_t last = at;
  if (text.compare(at, 2, "//") == 0) {
    last = text.find('\n', at);
  } else if (text.compare(at, 2, "/*") == 0) {
    last = std::min(text.find("*/", at + 2), text.size()) + 1;
  } else if (text[at] == '"') {
    for (++last; last < text.size() && text[last] != '"';) last += text[last] == '\\' ? 2 : 1;
  }
  return std::min(last, text.size() - 1);
}

}  // namespace

Slices::Slices(std::string text) : text_(std::move(text)) {
  constexpr std::string_view entry = ".entry";
  const char* const chars = text_.c_str();
  Body body;
  size_t depth = 0;
  for (size_t at = 0; at < text_.size(); ++at) {
    at += std::strcspn(chars + at, depth == 0 ? "{}/\".;" : "{}/\"");
    switch (chars[at]) {
      case '\0': return;
      case ';': body.kernel.clear(); break;
      case '.':
        if (text_.compare(at, entry.size(), entry) == 0) {
          const char* name = chars + at + entry.size();
          const size_t blanks = std::strspn(name, " \t\r\n");
          if (blanks != 0) body.kernel.assign(name + blanks, std::strcspn(name + blanks, " \t\r\n({;/."));
        }
        break;
      case '{':
        if (depth++ == 0) body.start = at + 1;
        break;
      case '}':
        if (depth == 0) return;
        body.end = at;
        if (--depth == 0 && !body.kernel.empty()) bodies_.push_back(std::exchange(body, {}));
        break;
      default: at = skip_quoted(text_, at);
    }
  }
}

std::optional<std::string> Slices::only(std::string_view kernel) const {
  if (std::ranges::find(bodies_, kernel, &Body::kernel) == bodies_.end()) return std::nullopt;
  std::string kept;
  size_t from = 0;
  for (const Body& body : bodies_) {
    if (body.kernel == kernel) continue;
    kept.append(text_, from, body.start - from);
    from = body.end;
  }
  return kept.append(text_, from);
}

}  // namespace lockstep::module::ptx
