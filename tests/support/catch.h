#pragma once

// Catch2 v2 (Debian 12) and v3 (Ubuntu 24.04) behind one header.

#include <string>

#if LOCKSTEP_CATCH_MAJOR >= 3
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#else
#include <catch2/catch.hpp>
#endif

namespace lockstep::test {

/// Matches a string that holds `text`, for CHECK_THAT and CHECK_THROWS_WITH.
inline auto contains(const std::string& text) {
#if LOCKSTEP_CATCH_MAJOR >= 3
  return Catch::Matchers::ContainsSubstring(text);
#else
  return Catch::Matchers::Contains(text);
#endif
}

}  // namespace lockstep::test
