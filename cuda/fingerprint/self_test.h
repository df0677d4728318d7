#pragma once

// A device's fingerprints are trusted only after it has hashed known data to the same values as the host.

#include "cuda/fingerprint/fingerprinter.h"
#include "cuda/fingerprint/page_kernels.h"

namespace lockstep::cuda {

/// Hashes whole and partial pages, aligned and not. Throws an Error if a hash is not the host's.
void test_hash(const Driver& driver, Fingerprinter& fingerprinter, CUstream stream);

/// Whether `kernels` hash a surface as the host does its texels.
bool test_surface_hash(const Driver& driver, const PageKernels& kernels, CUstream stream);

}  // namespace lockstep::cuda
