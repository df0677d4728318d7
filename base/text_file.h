#pragma once

#include <filesystem>
#include <string>

namespace lockstep {

/// A file that a user typed, as UTF-8 with "\n" line ends, however an editor or a shell saved it: with a
/// byte order mark, with CRLF, or as UTF-16. Throws an Error that names the file.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace lockstep
