#pragma once

#include <optional>
#include <string>
#include <vector>

namespace lockstep::module::ptx {

/// A module's text, and where the bodies of its kernels lie in it. Libraries hold thousands of kernels of
/// which a program runs a few, and matching braces is far cheaper than parsing.
class Slices {
 public:
  explicit Slices(std::string text);

  const std::string& text() const { return text_; }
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

}  // namespace lockstep::module::ptx
