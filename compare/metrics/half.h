#pragma once

#include <cstddef>
#include <cstdint>

namespace lockstep::compare {

/// loops::find_errors() for f16, with the processor's own conversion, which compilers do not vectorise.
/// Gives how many values it did: all but a tail, or none without such an instruction.
size_t find_half_errors(const uint8_t* golden, const uint8_t* actual, size_t count, float* errors,
                        float* magnitudes);

/// image::decode() for f16, with the processor's own conversion. Returns how many of `count` values it did.
size_t decode_halves(const uint8_t* halves, size_t count, float* out);
size_t decode_halves(const uint8_t* halves, size_t count, double* out);

}  // namespace lockstep::compare
