#pragma once

// Text from a trace never becomes markup.

#include "report/wording.h"

namespace lockstep::report {

/// For XML and HTML, in text or between double quotes.
std::string escaped(const std::string& text);
std::string escaped(const Sentences& lines);
/// For Markdown.
std::string inline_code(const std::string& name);

}  // namespace lockstep::report
