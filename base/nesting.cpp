#include "base/nesting.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace lockstep {
namespace {

/// The last byte of the string that opens at `at`, or the end of the text.
size_t end_of_string(std::string_view text, size_t at) {
  const char quote = text[at];
  const std::string triple(3, quote);
  const bool is_long = text.substr(at).starts_with(triple);
  for (at += is_long ? 3 : 1; at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (text[at] == quote && !is_long) {
      return at;
    } else if (text[at] == quote && text.substr(at).starts_with(triple)) {
      // Up to two more quotes are part of the string.
      return std::min({text.find_first_not_of(quote, at), text.size(), at + 5}) - 1;
    }
  }
  return text.size();
}

}  // namespace

void refuse_deep_nesting(std::string_view text, const std::string& file) {
  uint64_t brackets = 0;
  uint64_t key_parts = 1;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"' || letter == '\'') at = end_of_string(text, at);
    if (letter == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (letter == '[' || letter == '{') ++brackets;
    if ((letter == ']' || letter == '}') && brackets != 0) --brackets;
    if (letter == '.') ++key_parts;
    if (letter == '=' || letter == ',' || letter == '\n') key_parts = 1;
    if (std::max(brackets, key_parts) > limits::nesting) {
      fail("{}:{}: it is nested more than {} levels deep", file,
           1 + std::ranges::count(text.substr(0, at), '\n'), limits::nesting);
    }
  }
}

}  // namespace lockstep
