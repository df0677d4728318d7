#pragma once

// The limits on what is read from files. docs/limits.md lists each, and a test checks that they agree.

#include <cstdint>

namespace lockstep::limits {

// The best ratio that each format can reach. A header that claims more is refused before any allocation.
constexpr uint64_t best_lz4_ratio = 255;
constexpr uint64_t best_deflate_ratio = 1032;
constexpr uint64_t best_zstd_ratio = 32768;

// Traces and dumps.
constexpr uint64_t resource_bytes = uint64_t{1} << 40;
constexpr uint64_t module_bytes = uint64_t{2} << 30;
constexpr uint64_t table_bytes = uint64_t{64} << 20;
constexpr uint64_t table_ratio = 256;
constexpr uint64_t repeated_bytes = uint64_t{256} << 20;
constexpr uint64_t name_bytes = uint64_t{256} << 10;
constexpr uint64_t unmodelled_names = 1000;
constexpr uint64_t parameter_bytes = uint64_t{1} << 20;

// GPU code.
constexpr uint64_t unpacked_code_bytes = uint64_t{1} << 30;
constexpr uint64_t unpacked_fatbin_bytes = uint64_t{4} << 30;
constexpr uint64_t ptx_nesting = 100;
constexpr uint64_t ptx_dimensions = 32;
constexpr uint64_t ptx_alignment_bytes = uint64_t{1} << 30;

// Text.
constexpr uint64_t typed_file_bytes = uint64_t{16} << 20;
constexpr uint64_t generated_file_bytes = uint64_t{1} << 30;
constexpr uint64_t nesting = 32;
constexpr uint64_t suite_runs = 100'000;
constexpr uint64_t shards = 10'000;

// Images.
constexpr uint64_t image_side = 1'000'000;
constexpr uint64_t unpacked_image_bytes = uint64_t{8} << 30;
constexpr uint64_t exr_tile_side = 16384;
constexpr uint64_t npy_header_bytes = uint64_t{64} << 10;

}  // namespace lockstep::limits
