#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string_view>

#include "base/hash.h"

namespace lockstep::engine::hip {

/// A hash of every file that `source`, which lies in `folder`, may include from there, and of which of them
/// do not exist. Conditions are not evaluated, so it covers too much and never too little. Nothing if that
/// cannot be known without preprocessing, as when a macro names the file.
std::optional<Hash> hash_includes(std::string_view source, const std::filesystem::path& folder);

/// Those files, of the source in `file`, as far as they can be known.
std::set<std::filesystem::path> find_includes(const std::filesystem::path& file);

}  // namespace lockstep::engine::hip
