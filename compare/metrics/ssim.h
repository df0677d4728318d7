#pragma once

#include "compare/metrics/block.h"

namespace lockstep::compare {

/// The mean structural similarity of the values that count; 1 if none does. Each channel is its own image.
/// After Wang, Bovik, Sheikh and Simoncelli (2004), with `peak` as the dynamic range.
double ssim(const Comparison& comparison, double peak);

}  // namespace lockstep::compare
