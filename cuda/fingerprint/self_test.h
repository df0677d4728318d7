#pragma once

// No device is trusted with fingerprints until it has computed some that the host knows.

#include "cuda/fingerprint/fingerprinter.h"
#include "cuda/fingerprint/page_kernels.h"

namespace lockstep::cuda {

/// On whole and partial pages, aligned and not. Throws an Error if a hash is not the host's.
void test_hash(const Driver& driver, Fingerprinter& fingerprinter, CUstream stream);

/// Whether `kernels` hash a surface as the host does its texels.
bool test_surface_hash(const Driver& driver, const PageKernels& kernels, CUstream stream);

}  // namespace lockstep::cuda
