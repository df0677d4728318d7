#pragma once

#include <span>

#include "compare/metrics/block.h"

namespace lockstep::compare {

/// Sets the exposures of HDR-FLIP: from the one that shows the golden's brightest pixel to the one that shows
/// its median, about a stop apart. They are finite whatever the images hold.
void choose_exposures(const Comparison& comparison, std::span<const uint32_t> channels, Flip& flip);

}  // namespace lockstep::compare
