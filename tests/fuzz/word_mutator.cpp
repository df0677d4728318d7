// For text. Changes to single bytes seldom leave PTX or TOML well-formed, so half of the mutations swap whole
// words and lines for those of other inputs.

#include <algorithm>
#include <cctype>
#include <map>
#include <random>
#include <set>
#include <string>

#include "base/bytes.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer defines it.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace lockstep::fuzz {
namespace {

bool is_letter(char letter) {
  return std::isalnum(static_cast<uint8_t>(letter)) != 0 || letter == '_';
}

/// The first word that ends after `at`, with its '.' or '%'.
std::string_view word_at(std::string_view text, size_t at) {
  while (at < text.size() && !is_letter(text[at])) ++at;
  size_t end = at;
  while (end < text.size() && is_letter(text[end])) ++end;
  while (at > 0 && is_letter(text[at - 1])) --at;
  if (at > 0 && (text[at - 1] == '.' || text[at - 1] == '%')) --at;
  return text.substr(at, end - at);
}

std::string_view line_at(std::string_view text, size_t at) {
  const size_t start = text.substr(0, at).rfind('\n') + 1;
  return text.substr(start, std::min(text.find('\n', at), text.size() - 1) + 1 - start);
}

/// Words of one kind may stand for each other.
char kind_of(std::string_view word) {
  if (word.empty() || std::isdigit(static_cast<uint8_t>(word[0])) != 0) return '0';
  return is_letter(word[0]) ? 'a' : word[0];
}

class Pool {
 public:
  Pool() = default;
  Pool(std::initializer_list<std::string> items) : items_(items) {}

  /// Remembers `piece`, and gives any that it knows.
  std::string exchange(std::string_view piece, std::minstd_rand& random) {
    if (items_.empty() || (items_.size() < 1 << 14 && piece.size() < 200 && known_.emplace(piece).second))
      items_.emplace_back(piece);
    return items_[random() % items_.size()];
  }

 private:
  std::vector<std::string> items_;
  std::set<std::string> known_;
};

std::string mutate(std::string_view text, std::minstd_rand& random) {
  static std::map<char, Pool> words{{'0', {"0", "-1", "2147483648", "4294967295", "9223372036854775808"}}};
  static Pool lines;
  const size_t at = random() % text.size();
  const bool by_line = random() % 3 == 0;
  const std::string_view old = by_line ? line_at(text, at) : word_at(text, at);
  std::string other = (by_line ? lines : words[kind_of(old)]).exchange(old, random);
  const size_t elsewhere = random() % text.size();
  switch (random() % 6) {
    case 0: other.clear(); break;
    case 1: other += old; break;
    case 2: other = by_line ? line_at(text, elsewhere) : word_at(text, elsewhere); break;
    default: break;
  }
  return std::string(text).replace(old.data() - text.data(), old.size(), other);
}

}  // namespace
}  // namespace lockstep::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer declares it.
extern "C" __attribute__((visibility("default"))) size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                                                                 size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (size == 0 || random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::string text = lockstep::fuzz::mutate(lockstep::as_text({data, size}), random);
  return text.copy(reinterpret_cast<char*>(data), most);
}
