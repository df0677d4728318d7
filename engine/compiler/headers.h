#pragma once

// The headers that a source can include without having them: those in device/, and those it can do without.

#include <string>
#include <string_view>
#include <vector>

namespace lockstep::engine::compiler {

struct Header {
  std::string name;
  std::string text;
};

/// The files of device/, as "lockstep/NAME", and the standard and SDK headers that stand for them.
std::vector<Header> own_headers();

enum class HeaderKind : uint8_t {
  unknown,
  standard,        ///< One of own_headers(), unless the user has a file of that name.
  sdk,             ///< One of own_headers(), even if an SDK is among the include folders.
  host,            ///< Only host code can use it, so it is left out.
  device_library,  ///< Left out unless the compiler finds it.
};

HeaderKind kind_of_header(std::string_view name);

/// The one of own_headers() that may declare `word`, or nothing. hipcc and nvcc have these without an
/// #include, or through headers that are left out here.
std::string_view header_implied_by(std::string_view word);

}  // namespace lockstep::engine::compiler
