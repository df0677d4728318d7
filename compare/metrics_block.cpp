#include "compare/metrics_block.h"

#include <numeric>

#include "base/thread_pool.h"
#include "compare/metrics_vector.h"
#include "image/element_codec.h"

namespace lockstep::compare {
namespace {

constexpr size_t block_values = 2048;

size_t sum_flags(const uint8_t* flags, size_t count) {
  uint16_t sum = 0;
  for (size_t i = 0; i < count; ++i) sum += flags[i];
  return sum;
}

template <class Pixel>
size_t count_nonzero(const uint8_t* flags, size_t pixels) {
  uint32_t sum = 0;
  for (size_t i = 0; i < pixels; ++i) sum += load<Pixel>(flags + i * sizeof(Pixel)) != 0;
  return sum;
}

size_t count_nonzero_triples(const uint8_t* flags, size_t pixels) {
  uint16_t sum = 0;
  for (size_t i = 0; i < pixels; ++i) sum += flags[3 * i] | flags[3 * i + 1] | flags[3 * i + 2];
  return sum;
}

/// With `keep_unchanged` 0, also drops from `keep` what is equal and was changed by neither side.
template <class Word>
Writes count_writes(const uint8_t* golden, const uint8_t* actual, const uint8_t* golden_before,
                    const uint8_t* actual_before, uint8_t* __restrict keep, size_t count,
                    uint8_t keep_unchanged) {
  uint16_t by_golden = 0;
  uint16_t by_actual = 0;
  uint16_t by_both = 0;
  for (size_t i = 0; i < count; ++i) {
    const size_t at = i * sizeof(Word);
    const uint8_t golden_changed = keep[i] & (load<Word>(golden + at) != load<Word>(golden_before + at));
    const uint8_t actual_changed = keep[i] & (load<Word>(actual + at) != load<Word>(actual_before + at));
    const uint8_t differs = load<Word>(golden + at) != load<Word>(actual + at);
    by_golden += golden_changed;
    by_actual += actual_changed;
    by_both += golden_changed & actual_changed;
    keep[i] &= golden_changed | actual_changed | differs | keep_unchanged;
  }
  return {by_golden, by_actual, uint64_t{by_golden} - by_both, uint64_t{by_actual} - by_both};
}

}  // namespace

std::vector<uint32_t> Comparison::channels() const {
  std::vector<uint32_t> chosen;
  if (options.channels.empty()) {
    chosen.resize(layout.channels);
    std::iota(chosen.begin(), chosen.end(), 0);
  }
  for (const uint32_t channel : options.channels) {
    if (std::ranges::find(chosen, channel) == chosen.end()) chosen.push_back(channel);
  }
  return chosen;
}

void Comparison::for_each(size_t count, const std::function<void(size_t)>& body) const {
  if (options.pool != nullptr) return options.pool->for_each(count, body);
  for (size_t i = 0; i < count; ++i) body(i);
}

BlockReader::BlockReader(const Comparison& comparison) : comparison_(comparison) {
  const MetricOptions& options = comparison.options;
  if (options.channels.empty() && options.masks.empty() && comparison.contents.golden_before.empty()) return;
  const size_t channels = comparison.layout.channels;
  chosen_channels_.assign(most_pixels(comparison.layout) * channels, options.channels.empty() ? 1 : 0);
  for (const uint32_t channel : options.channels) {
    for (size_t i = channel; i < chosen_channels_.size(); i += channels) chosen_channels_[i] = 1;
  }
  keep_.resize(chosen_channels_.size());
}

size_t BlockReader::most_pixels(const image::Layout& layout) {
  return std::max<size_t>(1, layout.channels <= 4 ? std::bit_floor(block_values / layout.channels)
                                                  : block_values / layout.channels);
}

Block BlockReader::read(const Run& run) {
  const Contents& contents = comparison_.contents;
  Block block{run.pixels * comparison_.layout.channels, words(contents.golden, run, unpacked_[0]),
              words(contents.actual, run, unpacked_[1])};
  if (keep_.empty()) return block;
  select(run);
  block.keep = keep_.data();
  if (contents.golden_before.empty()) return block;

  const uint8_t* golden_before = words(contents.golden_before, run, unpacked_[2]);
  const uint8_t* actual_before =
      contents.actual_before.empty() ? golden_before : words(contents.actual_before, run, unpacked_[3]);
  const uint8_t keep_unchanged = comparison_.options.only_changed ? 0 : 1;
  block.writes = image::with_codec(comparison_.layout.element, [&]<class Codec>(Codec) {
    return vectorized<count_writes<typename Codec::Word>>(
        block.golden, block.actual, golden_before, actual_before, keep_.data(), block.count, keep_unchanged);
  });
  return block;
}

const uint8_t* BlockReader::words(ByteView contents, const Run& run, std::vector<uint16_t>& unpacked) const {
  const image::Layout& layout = comparison_.layout;
  const uint8_t* start =
      contents.data() + (layout.row_pitch == 0
                             ? run.first_pixel * layout.pixel_bytes()
                             : layout.offset(run.first_pixel % layout.width, run.first_pixel / layout.width));
  if (layout.element != image::Element::unorm10) return start;
  unpacked.resize(run.pixels * 4);
  for (size_t pixel = 0; pixel < run.pixels; ++pixel) {
    const auto word = load<uint32_t>(start + pixel * 4);
    for (uint32_t channel = 0; channel < 4; ++channel) {
      unpacked[pixel * 4 + channel] = image::unpack_unorm10(word, channel);
    }
  }
  return reinterpret_cast<const uint8_t*>(unpacked.data());
}

void BlockReader::select(const Run& run) {
  const size_t channels = comparison_.layout.channels;
  std::copy_n(chosen_channels_.begin(), run.pixels * channels, keep_.begin());
  if (comparison_.options.masks.empty()) return;
  for_each_row(comparison_, run, [&](const Position& start, size_t before, size_t pixels) {
    for (const Rectangle& mask : comparison_.options.masks) {
      if (start.y < mask.y || start.y - mask.y >= mask.height) continue;
      const uint64_t first = std::max(start.x, mask.x);
      const uint64_t end = std::min(start.x + pixels, mask.x + std::min(mask.width, UINT64_MAX - mask.x));
      if (first < end)
        std::fill_n(&keep_[(before + first - start.x) * channels], (end - first) * channels, 0);
    }
  });
}

size_t count_flags(const uint8_t* flags, size_t count) {
  return vectorized<sum_flags>(flags, count);
}

size_t count_flagged_pixels(const uint8_t* flags, size_t pixels, size_t channels) {
  switch (channels) {
    case 1: return count_flags(flags, pixels);
    case 2: return vectorized<count_nonzero<uint16_t>>(flags, pixels);
    case 3: return vectorized<count_nonzero_triples>(flags, pixels);
    case 4: return vectorized<count_nonzero<uint32_t>>(flags, pixels);
    default: {
      size_t sum = 0;
      for (size_t i = 0; i < pixels; ++i) sum += std::memchr(flags + i * channels, 1, channels) != nullptr;
      return sum;
    }
  }
}

}  // namespace lockstep::compare
