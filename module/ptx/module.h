#pragma once

#include "module/ptx/syntax.h"

namespace lockstep::module::ptx {

/// Like parse(), but reads only as far as `.address_size`: the result has no variables or functions.
Module parse_header(std::string_view text);

}  // namespace lockstep::module::ptx
