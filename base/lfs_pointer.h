#pragma once

#include <string_view>

#include "base/file.h"

namespace lockstep {

/// Whether the file is the few lines of text that a checkout without Git LFS holds in place of a large file.
bool is_lfs_pointer(const File& file);

/// Ends the sentence "FILE is ...".
constexpr std::string_view lfs_pointer_advice =
    "a Git LFS pointer, not the file itself: fetch that with `git lfs pull`";

}  // namespace lockstep
