#pragma once

#include <fmt/core.h>

#include <string>
#include <tuple>

namespace lockstep::compare {

/// A note or a shortfall in words. --redact keeps only the start that is known to hold no contents or code: a
/// literal, or what plain() made. Any other string may be an engine's, and quote either.
class Sentence {
 public:
  Sentence() = default;
  template <size_t size>
  Sentence(const char (&literal)[size]) : text_(literal), plain_size_(text_.size()) {}
  Sentence(std::string text) : text_(std::move(text)) {}

  const std::string& text() const { return text_; }
  std::string plain_start() const { return text_.substr(0, plain_size_); }

  /// `quoted` is not plain.
  friend Sentence operator+(Sentence sentence, const std::string& quoted) {
    sentence.text_ += quoted;
    return sentence;
  }
  friend bool operator==(const Sentence& one, const Sentence& other) { return one.text_ == other.text_; }
  static auto members(auto& self) { return std::tie(self.text_, self.plain_size_); }

 private:
  template <class... Args>
  friend Sentence plain(fmt::format_string<Args...> format, Args&&... args);

  std::string text_;
  size_t plain_size_ = 0;
};

/// As fmt::format(), for arguments that are only names, paths, counts and positions.
template <class... Args>
Sentence plain(fmt::format_string<Args...> format, Args&&... args) {
  static_assert(!(std::is_floating_point_v<std::remove_cvref_t<Args>> || ...), "a figure may be a value");
  Sentence sentence(fmt::format(format, std::forward<Args>(args)...));
  sentence.plain_size_ = sentence.text_.size();
  return sentence;
}

}  // namespace lockstep::compare
