#pragma once

#include <array>
#include <string_view>

namespace lockstep::engine {

inline constexpr std::array<std::string_view, 4> names{"cuda", "shim", "hip", "cpu"};

}  // namespace lockstep::engine
