#pragma once

#include <span>

#include "compare/metrics/block.h"

namespace lockstep::compare {

/// The perceived difference of the pixels that count, from 0 to 1. After Andersson and others, "FLIP: A
/// Difference Evaluator for Alternating Images" (2020) and "Visualizing Errors in Rendered High Dynamic Range
/// Images" (2021). `peak` is white for integers that have no usual scale.
Flip flip(const Comparison& comparison, double peak);

/// Sets the exposures of HDR-FLIP: from the one that shows the golden's brightest pixel to the one that shows
/// its median, about a stop apart. They are finite whatever the images hold.
void choose_exposures(const Comparison& comparison, std::span<const uint32_t> channels, Flip& flip);

}  // namespace lockstep::compare
