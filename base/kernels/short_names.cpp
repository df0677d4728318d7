#include "base/kernels/short_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "base/hash.h"
#include "base/names.h"

namespace lockstep {
namespace {

constexpr size_t widest = ShortNames::widest;
/// A name that is not mangled is what people type, and has no parts that could go without loss.
constexpr size_t widest_plain = 100;
constexpr std::string_view ellipsis = "...";
/// The most that is kept of a name's start, and on each side of a place where names part.
constexpr size_t longest_head = 32;
constexpr size_t longest_half_word = 20;
constexpr size_t most_forks = 16;

bool is_in_word(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return std::isalnum(code) != 0 || letter == '_' || code >= 0x80;
}

/// "a::b<c::d>" gives "b<d>". What has arguments stays, since that is how a lambda is known.
std::string without_namespaces(const std::string& name) {
  constexpr std::string_view anonymous = "(anonymous namespace)";
  std::string result;
  for (size_t at = 0; at < name.size(); ++at) {
    const size_t size = result.size();
    if (name.compare(at, 2, "::") == 0) {
      if (result.ends_with(anonymous)) result.resize(size - anonymous.size());
      while (!result.empty() && is_in_word(result.back()) && !result.ends_with(" const")) result.pop_back();
    }
    if (result.size() == size) {
      result += name[at];
    } else {
      ++at;
    }
  }
  return result;
}

/// From the fullest to the barest.
using Spellings = std::array<std::string, 3>;

Spellings spellings_of(const std::string& kernel) {
  const std::string demangled = demangle(kernel);
  const std::string full = printable(demangled);
  if (demangled == kernel) return {full, full, full};
  const std::string brief = without_signature(full);
  return {full, brief, without_namespaces(brief)};
}

/// Some parts of a text, with an ellipsis for each gap.
class Excerpt {
 public:
  explicit Excerpt(const std::string& text) : text_(text) {}

  std::string text() const {
    std::string result;
    size_t done = 0;
    const auto skip_to = [&](size_t start) {
      if (start <= done) return;
      result +=
          start - done <= ellipsis.size() ? std::string_view(text_).substr(done, start - done) : ellipsis;
      done = start;
    };
    for (const auto& [start, end] : parts_) {
      skip_to(start);
      if (end > done) result.append(text_, done, end - done);
      done = std::max(done, end);
    }
    skip_to(text_.size());
    return result;
  }

  /// Adds a part, in whole characters, unless the excerpt would be longer than `limit`.
  bool keep(size_t start, size_t end, size_t limit) {
    const auto is_inside_character = [&](size_t at) {
      return at < text_.size() && (text_[at] & 0xc0) == 0x80;
    };
    while (is_inside_character(start)) --start;
    while (is_inside_character(end)) ++end;
    const auto added = parts_.emplace(start, std::min(end, text_.size()));
    if (text().size() <= limit) return true;
    parts_.erase(added);
    return false;
  }

  size_t word_start(size_t at) const {
    const size_t least = at - std::min(at, longest_half_word);
    while (at > least && is_in_word(text_[at - 1])) --at;
    return at;
  }

  /// Past `at`, and past the rest of a word that is there.
  size_t word_end(size_t at) const {
    const size_t most = std::min(at + longest_half_word, text_.size());
    size_t end = at;
    while (end < most && is_in_word(text_[end])) ++end;
    return std::max(end, at + 1);
  }

 private:
  const std::string& text_;
  std::multimap<size_t, size_t> parts_;
};

/// Keeps the start, the words at `forks`, and as much as fits after the first of those.
std::string elide(const std::string& text, const std::vector<size_t>& forks) {
  Excerpt excerpt(text);
  size_t end = std::min(text.find('<'), longest_head - 1) + 1;
  excerpt.keep(0, end, SIZE_MAX);
  for (const size_t fork : forks) {
    const bool is_first = fork == forks.front();
    excerpt.keep(excerpt.word_start(fork), excerpt.word_end(fork), is_first ? SIZE_MAX : widest);
    if (is_first) end = std::max(end, excerpt.word_end(fork));
  }
  while (end < text.size() && excerpt.keep(end, excerpt.word_end(end), widest)) end = excerpt.word_end(end);
  return excerpt.text();
}

/// For each of some sorted texts, the places at which others part from it, the last first.
std::vector<std::vector<size_t>> forks_of(const std::vector<std::string>& texts) {
  std::vector<std::vector<size_t>> forks(texts.size());
  for (const bool backwards : {false, true}) {
    std::vector<size_t> open;  // Ascending: where those that have been passed part from the present one.
    for (size_t nth = 1; nth < texts.size(); ++nth) {
      const size_t at = backwards ? texts.size() - 1 - nth : nth;
      const std::string& text = texts[at];
      const size_t shared =
          std::ranges::mismatch(text, texts[backwards ? at + 1 : at - 1]).in1 - text.begin();
      while (!open.empty() && open.back() >= shared) open.pop_back();
      open.push_back(shared);
      forks[at].insert(forks[at].end(), open.end() - std::min(open.size(), most_forks), open.end());
    }
  }
  for (std::vector<size_t>& places : forks) std::ranges::sort(places, std::greater());
  return forks;
}

bool stays_whole(const std::string& text, const std::string& kernel) {
  return text.size() <= (text == printable(kernel) ? widest_plain : widest);
}

std::string tagged(const std::string& text, const std::string& kernel, size_t digits) {
  return text + " #" + fmt::format("{:016x}", hash64(as_bytes(kernel))).substr(0, digits);
}

}  // namespace

ShortNames::ShortNames(const std::vector<std::string>& kernels) {
  std::map<std::string, Spellings> spellings;
  std::map<std::string, size_t> users;
  for (const std::string& kernel : std::set(kernels.begin(), kernels.end())) {
    const Spellings& own = spellings[kernel] = spellings_of(kernel);
    for (const std::string& spelling : std::set(own.begin(), own.end())) ++users[spelling];
  }
  // Each is spelt in the fullest way that fits, or else in the barest that is its own.
  std::vector<std::pair<std::string, std::string>> chosen;
  for (const auto& [kernel, own] : spellings) {
    size_t nth = 0;
    while (own[nth].size() > widest && nth + 1 < own.size() && users[own[nth + 1]] == 1) ++nth;
    chosen.emplace_back(own[nth], kernel);
  }
  std::ranges::sort(chosen);
  std::vector<std::string> texts(chosen.size());
  std::ranges::transform(chosen, texts.begin(), [](const auto& entry) { return entry.first; });
  const std::vector<std::vector<size_t>> forks = forks_of(texts);
  for (size_t nth = 0; nth < chosen.size(); ++nth) {
    const auto& [text, kernel] = chosen[nth];
    by_kernel_[kernel] = stays_whole(text, kernel) ? text : elide(text, forks[nth]);
  }

  for (const size_t digits : {4, 16}) {
    users.clear();
    for (const auto& entry : by_kernel_) ++users[entry.second];
    for (auto& [kernel, text] : by_kernel_) {
      if (users[text] > 1) text = tagged(text, kernel, digits);
    }
  }
  for (const auto& [kernel, own] : spellings) {
    // A name that is not mangled may stand in a path or a command.
    if (own[0].size() > widest && own[0] != printable(kernel))
      by_demangled_[demangle(kernel)] = by_kernel_[kernel];
  }
}

std::string ShortNames::operator()(const std::string& kernel) const {
  if (const auto found = by_kernel_.find(kernel); found != by_kernel_.end()) return found->second;
  const Spellings own = spellings_of(kernel);
  return stays_whole(own[0], kernel) ? own[0] : tagged(elide(own.back(), {}), kernel, 4);
}

std::string ShortNames::in(std::string text) const {
  if (text.size() <= widest) return text;
  for (const auto& [demangled, shown] : by_demangled_) {
    for (size_t at = 0; (at = text.find(demangled, at)) != std::string::npos; at += shown.size())
      text.replace(at, demangled.size(), shown);
  }
  return text;
}

}  // namespace lockstep
