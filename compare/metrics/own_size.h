#pragma once

#include "compare/metrics/block.h"

namespace lockstep::compare {

/// Metrics::own_size, if MetricOptions::own_size and the other figures call for it. For `if_in_doubt`, at
/// most `suspects` values are wrong.
std::optional<OwnSize> own_size(const Comparison& comparison, const Metrics& metrics, uint64_t suspects);

}  // namespace lockstep::compare
