#pragma once

// Picking a trace's kernels by name.

#include "base/kernels/kernel_filter.h"
#include "trace/census.h"
#include "trace/reader.h"

namespace lockstep::tools {

/// The mangled names, in order of first launch. A name is there again for each module that has it.
std::vector<std::string> kernel_names(const trace::Census& census);

/// Throws an Error if a pattern of `filter.only` matches no kernel, or if no kernel is left.
void require_kernels(const trace::Reader& reader, const trace::Census& census, const KernelFilter& filter);

/// A module that has only those kernels, and the functions and variables that they need. `only_module` is 0
/// for any. Throws an Error unless they all have PTX, and the same.
std::string ptx_of_kernels(const trace::Reader& reader, const KernelFilter& filter,
                           trace::ModuleId only_module);

}  // namespace lockstep::tools
