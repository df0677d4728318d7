#pragma once

// The limits of compute capability 8.9, which the CPU driver both reports and enforces.

namespace lockstep::engine::cpu::libcuda {

constexpr int max_threads_per_block = 1024;
constexpr int max_block_depth = 64;
constexpr int max_grid_height = 65535;  ///< And depth.
constexpr int default_shared_bytes = 48 << 10;
constexpr int max_shared_bytes = 99 << 10;
constexpr int texture_pitch_alignment = 32;

}  // namespace lockstep::engine::cpu::libcuda
