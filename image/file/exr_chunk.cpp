#include "image/file/exr_chunk.h"

#include <libdeflate.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/limits.h"
#include "image/file/codecs.h"

namespace lockstep::image {
namespace {

/// A negative count precedes that many literal bytes; any other, one byte to be written count + 1 times.
bool expand_runs(ByteView runs, MutableByteView into) {
  while (!runs.empty()) {
    const bool literal = runs[0] >= 128;
    const size_t written = literal ? 256 - runs[0] : runs[0] + 1;
    const size_t read = literal ? written : 1;
    if (read >= runs.size() || written > into.size()) return false;
    if (literal) {
      std::memcpy(into.data(), &runs[1], written);
    } else {
      std::memset(into.data(), runs[1], written);
    }
    runs = runs.subspan(1 + read);
    into = into.subspan(written);
  }
  return into.empty();
}

using Lanes = uint8_t __attribute__((vector_size(16)));

/// Moves each lane up by `n`, with zeros coming in.
template <int n>
Lanes shifted(Lanes lanes) {
  return __builtin_shufflevector(Lanes{}, lanes, 16 - n, 17 - n, 18 - n, 19 - n, 20 - n, 21 - n, 22 - n,
                                 23 - n, 24 - n, 25 - n, 26 - n, 27 - n, 28 - n, 29 - n, 30 - n, 31 - n);
}

/// Each byte but the first is stored as its difference from the one before, plus 128.
void sum_differences(MutableByteView bytes) {
  uint8_t sum = 128;
  size_t at = 0;
  for (; at + sizeof(Lanes) <= bytes.size(); at += sizeof(Lanes)) {
    Lanes lanes = load<Lanes>(&bytes[at]) - 128;
    lanes += shifted<1>(lanes);
    lanes += shifted<2>(lanes);
    lanes += shifted<4>(lanes);
    lanes += shifted<8>(lanes);
    store(&bytes[at], lanes + sum);
    sum += lanes[15];
  }
  for (; at < bytes.size(); ++at) bytes[at] = sum += bytes[at] - 128;
}

template <class Value, size_t channels>
void interleave_as(const uint8_t* const* rows, size_t width, uint8_t* __restrict pixels) {
  std::array<const uint8_t*, channels> from{};
  std::copy_n(rows, channels, from.begin());
  for (size_t x = 0; x < width; ++x) {
    for (size_t channel = 0; channel < channels; ++channel) {
      store(pixels + (x * channels + channel) * sizeof(Value),
            load<Value>(from[channel] + x * sizeof(Value)));
    }
  }
}

template <class Value>
constexpr std::array interleavers{interleave_as<Value, 1>, interleave_as<Value, 2>, interleave_as<Value, 3>,
                                  interleave_as<Value, 4>};

}  // namespace

ChunkDecoder::ChunkDecoder(ChunkCoding coding)
    : coding_(coding), inflater_(libdeflate_alloc_decompressor(), libdeflate_free_decompressor) {
  if (!inflater_) throw std::bad_alloc();
}

ByteView ChunkDecoder::decode(ByteView chunk, size_t size) {
  // What would not shrink is stored as it is.
  if (chunk.size() == size) return chunk;
  bool whole = coding_ != ChunkCoding::none && chunk.size() < size &&
               size / limits::best_deflate_ratio <= chunk.size();
  if (whole) {
    differences_.resize(size);
    whole = coding_ == ChunkCoding::rle
                ? expand_runs(chunk, differences_)
                : libdeflate_zlib_decompress(inflater_.get(), chunk.data(), chunk.size(), differences_.data(),
                                             size, nullptr) == LIBDEFLATE_SUCCESS;
  }
  if (!whole) fail("its pixel data is damaged, or is not of the size that its header claims");
  sum_differences(differences_);

  // The even bytes come first, then the odd ones.
  lines_.resize(size);
  const std::array<const uint8_t*, 2> halves{differences_.data(), differences_.data() + size / 2};
  interleave_as<uint8_t, 2>(halves.data(), size / 2, lines_.data());
  return lines_;
}

void interleave(std::span<const uint8_t* const> rows, uint32_t value_bytes, size_t width, uint8_t* pixels) {
  const auto& by_channels = value_bytes == 2 ? interleavers<uint16_t> : interleavers<uint32_t>;
  by_channels.at(rows.size() - 1)(rows.data(), width, pixels);
}

}  // namespace lockstep::image
