#pragma once

#include "tools/amd_check/checks.h"

namespace lockstep::amd_check {

/// Where the Linux bundle and the Windows zip keep the corpus. It need not exist.
std::filesystem::path bundled_corpus();

/// Throws an Error unless the corpus has the traces, ports and policies of the checks. A missing one would
/// otherwise be reported as the GPU's failure.
void require_corpus(const std::filesystem::path& corpus, const std::vector<Check>& checks);

}  // namespace lockstep::amd_check
