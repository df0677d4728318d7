#pragma once

// Telling whether two compilers, or a compiler and a user, mean the same kernel or variable.

#include <set>
#include <string>

namespace lockstep::replay {

/// Equal for the mangled names that nvcc, NVRTC and hiprtc give one declaration.
std::string comparable_name(const std::string& mangled);

/// "blur" for the mangled `void image::blur<3>(float*)`.
std::string unqualified_name(const std::string& mangled);

/// Whether `typed` is the name: mangled, demangled, or demangled without its parameters.
bool is_spelling_of(const std::string& typed, const std::string& mangled);

/// The first few, demangled, as in "blur, draw(float*) and 3 more". "none" if there are none.
std::string list_names(const std::set<std::string>& mangled);

std::string lower_case(std::string text);

}  // namespace lockstep::replay
