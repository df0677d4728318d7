#pragma once

// Unpacks the chunks of scan-line EXR files that are uncompressed, RLE or ZIP. OpenEXR 3.1 does that with
// zlib and value by value, at a third of this speed, and accepts a chunk that unpacks to too few bytes.

#include <memory>

#include "base/bytes.h"

struct libdeflate_decompressor;

namespace lockstep::image {

enum class ChunkCoding : uint8_t { none, rle, zip };

/// Not thread-safe: each thread needs its own.
class ChunkDecoder {
 public:
  explicit ChunkDecoder(ChunkCoding coding);

  /// Returns `size` bytes, which last until the next call: for each line, a row of each channel.
  /// Throws an Error unless the chunk holds exactly that many.
  ByteView decode(ByteView chunk, size_t size);

 private:
  ChunkCoding coding_;
  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater_;
  Bytes differences_;
  Bytes lines_;
};

/// Makes `width` pixels from one to four rows of 2-byte or 4-byte values.
void interleave(std::span<const uint8_t* const> rows, uint32_t value_bytes, size_t width, uint8_t* pixels);

}  // namespace lockstep::image
