#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace lockstep::module::ptx {

/// A module's text, and where the bodies of its kernels lie in it. Libraries hold thousands of kernels of
/// which a program runs a few, and matching braces is far cheaper than parsing.
class Slices {
 public:
  explicit Slices(std::string text);

  const std::string& text() const { return text_; }
  /// Those that have a body.
  std::set<std::string> kernels() const;
  /// The text with the bodies of all other kernels left empty. Nothing if no body of that name was found.
  std::optional<std::string> only(std::string_view kernel) const;

 private:
  /// Between its braces.
  struct Body {
    std::string kernel;
    size_t start = 0;
    size_t end = 0;
  };

  std::string text_;
  std::vector<Body> bodies_;
};

/// The text without the functions and variables that no `is_wanted` one can reach, with all else on the lines
/// where it was. It stays whole if all its kernels are wanted, or if it is not plain what can go.
std::string only_reachable(const std::string& text, const std::function<bool(std::string_view)>& is_wanted);

}  // namespace lockstep::module::ptx
