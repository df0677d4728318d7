#pragma once

#include "corpora/common/device_types.h"

namespace lockstep::corpus::buffers {

/// The table is kSide words square, in rows of kPitch words.
constexpr uint32_t kSide = 64;
constexpr uint32_t kPitch = 80;
constexpr uint32_t kTile = 16;
constexpr uint32_t kBins = 16;

}  // namespace lockstep::corpus::buffers
