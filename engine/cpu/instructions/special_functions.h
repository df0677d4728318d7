#pragma once

// The special function unit (MUFU), bit for bit. It takes and gives no subnormals: they count as zeros.

namespace lockstep::engine::cpu::special {

float reciprocal(float x);
float reciprocal_root(float x);
float root(float x);
float exponential(float x);  ///< Of base 2.
float logarithm(float x);    ///< Of base 2.
float sine(float turns);
float cosine(float turns);
/// Unlike the others, it hands a subnormal on.
float hyperbolic_tangent(float x);

/// These read and write only the upper word of a double.
double reciprocal(double x);
double reciprocal_root(double x);

}  // namespace lockstep::engine::cpu::special
