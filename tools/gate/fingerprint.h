#pragma once

// Hashes of names and contents, never of paths, which differ from machine to machine.

#include "tools/gate/suite.h"
#include "trace/reader.h"

namespace lockstep::gate {

/// Of the suite, its traces, policies, shims and native kernels.
Hash fingerprint_of(const Suite& suite);

/// Of a trace's inputs and goldens. Two recordings of a program that computes the same have the same.
Hash fingerprint_of(const trace::Reader& reader);

}  // namespace lockstep::gate
