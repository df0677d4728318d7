#pragma once

// The names that files go by.

#include <filesystem>
#include <system_error>

namespace lockstep {

/// Replaces `to`. Like remove_file(), it waits a little for programs that keep either file from going.
std::error_code rename_file(const std::filesystem::path& from, const std::filesystem::path& to);
/// A missing file is no error.
std::error_code remove_file(const std::filesystem::path& path);

/// The same for all spellings that differ in what this system ignores.
std::filesystem::path comparable(const std::filesystem::path& path);

}  // namespace lockstep
