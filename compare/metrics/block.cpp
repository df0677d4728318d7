#include "compare/metrics/block.h"

#include <numeric>

#include "base/thread_pool.h"
#include "compare/metrics/vector.h"
#include "image/element_codec.h"

namespace lockstep::compare {
namespace {

constexpr size_t block_values = 2048;

template <size_t Size>
size_t count_over(const int8_t* bytes, size_t count, int8_t limit) {
  using R = Register<int8_t, Size>;
  constexpr uint64_t even_bytes = 0x00ff00ff00ff00ff;
  size_t over = 0;
  while (count >= Size) {
    // A lane counts to 127 at most.
    const size_t rounds = std::min<size_t>(count / Size, INT8_MAX);
    typename R::Type lanes{};
#pragma GCC unroll 4
    for (size_t i = 0; i < rounds; ++i) lanes -= R::at(bytes + i * Size) > limit;
    const auto words = reinterpret_cast<typename Register<uint64_t, Size>::Type>(lanes);
    const auto pairs = (words & even_bytes) + (words >> 8 & even_bytes);
    uint64_t quarters = 0;
    for (size_t i = 0; i < Size / 8; ++i) quarters += pairs[i];
    over += quarters * 0x0001000100010001 >> 48;
    bytes += rounds * Size;
    count -= rounds * Size;
  }
  for (size_t i = 0; i < count; ++i) over += bytes[i] > limit;
  return over;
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
  using Count = std::conditional_t<sizeof(Word) == 1, uint16_t, Word>;
  Count by_golden = 0;
  Count by_actual = 0;
  Count by_both = 0;
  for (size_t i = 0; i < count; ++i) {
    const size_t at = i * sizeof(Word);
    const auto changed = [kept = Word{keep[i]}](Word a, Word b) { return a != b ? kept : Word{0}; };
    const Word expected = load<Word>(golden + at);
    const Word found = load<Word>(actual + at);
    const Word golden_changed = changed(expected, load<Word>(golden_before + at));
    const Word actual_changed = changed(found, load<Word>(actual_before + at));
    by_golden += golden_changed;
    by_actual += actual_changed;
    by_both += golden_changed & actual_changed;
    keep[i] = golden_changed | actual_changed | changed(expected, found) | (Word{keep[i]} & keep_unchanged);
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

Block BlockReader::read(const PixelRun& run) {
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

const uint8_t* BlockReader::words(ByteView contents, const PixelRun& run,
                                  std::vector<uint16_t>& unpacked) const {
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

void BlockReader::select(const PixelRun& run) {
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

size_t count_bytes_over(const uint8_t* bytes, size_t count, int8_t limit) {
  return vectorized_by_size<count_over<16>, count_over<32>, count_over<64>>(
      reinterpret_cast<const int8_t*>(bytes), count, limit);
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
