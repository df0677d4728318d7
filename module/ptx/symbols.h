#pragma once

#include <string>
#include <vector>

namespace lockstep::module::ptx {

/// Rewrites the texts of modules so that, put one after another, their names mean what a linker would make
/// them mean. A private name that another text uses too gets a suffix. Of several definitions of a `.weak` or
/// `.common` name, the strong one stays, or else the first, and the others become `.extern`.
void resolve_symbols(std::vector<std::string>& texts);

}  // namespace lockstep::module::ptx
