#pragma once

#include <string>

namespace lockstep {

/// The word as it must be typed into this system's shells. Nothing in it is run, whatever it holds.
std::string shell_word(const std::string& word);

}  // namespace lockstep
