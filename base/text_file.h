#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.h"

namespace lockstep {

/// The text of a file as UTF-8 with "\n" line ends. The file may be UTF-8 or UTF-16, with or without a byte
/// order mark, and have any line ends. Anything else throws an Error that names the file and the line.
std::string read_text_file(const std::filesystem::path& path, uint64_t most_bytes = limits::typed_file_bytes);

/// Calls `take` with the words of each line that has any; `#` starts a comment. An Error from `take` gets the
/// file's name and the line's number.
void read_lines_of_words(const std::filesystem::path& path,
                         const std::function<void(const std::vector<std::string>& words)>& take);

/// Resolves a path that a user typed in a file that lies in `folder`. A backslash separates folders, unless a
/// file has that very name. The result is not normalised: a library "./name" must not become a name for the
/// system's search, and ".." may follow a link.
std::filesystem::path resolve_typed_path(const std::filesystem::path& folder, std::string typed);

}  // namespace lockstep
