#pragma once

// Whose code a program is loading, as far as its files tell. A library that is linked statically cannot be
// told from the program.

#include <filesystem>

#include "trace/event.h"

namespace lockstep::capture {

/// Call it inside the call that loads the image: for one on the heap, the caller decides.
trace::Owner owner_of_image(const void* image);
trace::Owner owner_of_file(const std::filesystem::path& file);

}  // namespace lockstep::capture
