#pragma once

#include <map>
#include <string>
#include <vector>

namespace lockstep {

/// How people are shown some kernels: demangled, printable, about as long as `widest` at most, and all
/// different. A long name loses its parameters, then its namespaces, and then what the others have too, as in
/// `elementwise_kernel<4, AddFunctor<float>, ...`. If that leaves two alike, each gets a hash after a '#'.
class ShortNames {
 public:
  static constexpr size_t widest = 60;

  ShortNames() = default;
  /// `kernels` are mangled, and may repeat.
  explicit ShortNames(const std::vector<std::string>& kernels);

  /// A kernel that was not among them is cut with no regard to the others, and then gets its hash.
  std::string operator()(const std::string& kernel) const;
  /// The text with each long demangled name in it shortened.
  std::string in(std::string text) const;

 private:
  std::map<std::string, std::string> by_kernel_;
  std::map<std::string, std::string, std::greater<>> by_demangled_;  ///< A name precedes its own start.
};

}  // namespace lockstep
