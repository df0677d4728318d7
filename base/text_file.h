#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/limits.h"

namespace lockstep {

/// A file that a user typed, as UTF-8 with "\n" line ends, however an editor or a shell saved it: with a
/// byte order mark, with CRLF, or as UTF-16. Throws an Error that names the file.
std::string read_text_file(const std::filesystem::path& path, uint64_t most_bytes = limits::typed_file_bytes);

/// Throws an Error that names the line, if what read_text_file() gave still has a zero byte.
void refuse_other_encodings(std::string_view text, const std::string& file);

/// A path in such a file, which counts from `folder`. A backslash separates folders, unless a file has that
/// very name. It is not normalised: "./libcuda.so.1" must not become the system's, and ".." may follow a
/// link.
std::filesystem::path resolve_typed_path(const std::filesystem::path& folder, std::string typed);

}  // namespace lockstep
