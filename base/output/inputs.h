#pragma once

// What this process reads, so that none of its outputs takes the place of that.

#include <filesystem>

namespace lockstep {

/// A file or a folder, which need not exist. An empty path is ignored. Safe on many threads.
void note_input(const std::filesystem::path& path);

/// Under any name: links of both kinds count.
bool is_input(const std::filesystem::path& path);
/// At any depth.
bool is_in_input_folder(const std::filesystem::path& path);

}  // namespace lockstep
