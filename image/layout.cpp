#include "image/layout.h"

#include <array>

#include "base/error.h"
#include "base/joined.h"
#include "base/parse.h"
#include "image/element_codec.h"

namespace lockstep::image {
namespace {

using enum ChannelKind;

struct ElementFacts {
  std::string_view name;
  ChannelKind kind;
  uint32_t bits;
  std::string_view suffix;  ///< After "rgba" in the name of a format; empty if it has none.
};

constexpr std::array<ElementFacts, element_count> elements{{
    {"u8", unsigned_integer, 8, "8ui"},
    {"u16", unsigned_integer, 16, "16ui"},
    {"u32", unsigned_integer, 32, "32ui"},
    {"u64", unsigned_integer, 64, "64ui"},
    {"i8", signed_integer, 8, "8i"},
    {"i16", signed_integer, 16, "16i"},
    {"i32", signed_integer, 32, "32i"},
    {"i64", signed_integer, 64, "64i"},
    {"unorm8", unorm, 8, "8unorm"},
    {"unorm16", unorm, 16, "16unorm"},
    {"unorm10", unorm, 10, ""},
    {"snorm8", snorm, 8, "8snorm"},
    {"snorm16", snorm, 16, "16snorm"},
    {"e4m3", floating, 8, ""},
    {"e5m2", floating, 8, ""},
    {"f16", floating, 16, "16f"},
    {"bf16", floating, 16, ""},
    {"f32", floating, 32, "32f"},
    {"f64", floating, 64, "64f"},
}};

constexpr std::string_view channel_letters = "rgba";

const ElementFacts& facts(Element element) {
  return elements.at(static_cast<size_t>(element));
}

template <class Predicate>
std::optional<Element> find_element(Predicate matches) {
  for (size_t i = 0; i < elements.size(); ++i) {
    if (matches(elements[i])) return static_cast<Element>(i);
  }
  return std::nullopt;
}

/// As in "rgba16f".
std::optional<Layout> parse_lettered(std::string_view name) {
  uint32_t channels = 0;
  while (channels < 4 && name.starts_with(channel_letters.substr(0, channels + 1))) ++channels;
  const std::string_view suffix = name.substr(channels);
  if (channels == 0 || suffix.empty()) return std::nullopt;
  if (suffix == "8") return Layout{Element::unorm8, channels};
  if (suffix == "16") return Layout{Element::unorm16, channels};
  const auto element = find_element([&](const ElementFacts& known) { return known.suffix == suffix; });
  return element ? std::optional(Layout{*element, channels}) : std::nullopt;
}

/// As in "e4m3" and "f16x64".
std::optional<Layout> parse_counted(std::string_view name) {
  const size_t cross = name.find('x');
  const auto element = parse_element(name.substr(0, cross));
  if (!element) return std::nullopt;
  if (cross == std::string_view::npos) return Layout{*element, *element == Element::unorm10 ? 4U : 1U};
  const auto channels = parse_number<uint32_t>(name.substr(cross + 1));
  return channels ? std::optional(Layout{*element, *channels}) : std::nullopt;
}

template <class Real>
void decode_as(Element element, const uint8_t* values, uint64_t count, Real* out) {
  if (element == Element::unorm10) {
    for (uint64_t i = 0; i < count; ++i) {
      out[i] =
          static_cast<Real>(unpack_unorm10(load<uint32_t>(values + i / 4 * 4), i % 4)) / Unorm10Codec::unit;
    }
    return;
  }
  with_codec(element, [=]<class Codec>(Codec) {
    using Word = typename Codec::Word;
    for (uint64_t i = 0; i < count; ++i) {
      out[i] = static_cast<Real>(Codec::number(load<Word>(values + i * sizeof(Word)))) / Codec::unit;
    }
  });
}

}  // namespace

std::string_view to_string(Element element) {
  return facts(element).name;
}

std::optional<Element> parse_element(std::string_view name) {
  return find_element([&](const ElementFacts& known) { return known.name == name; });
}

std::string element_names() {
  return joined(elements, ", ", &ElementFacts::name);
}

ChannelKind kind_of(Element element) {
  return facts(element).kind;
}

uint32_t element_bytes(Element element) {
  return facts(element).bits / 8;
}

void validate(const Layout& layout) {
  if (layout.channels == 0 || layout.channels > most_channels) {
    fail("a pixel has 1 to {} channels, not {}", most_channels, layout.channels);
  }
  if (layout.element == Element::unorm10 && layout.channels != 4) {
    fail("unorm10 has 4 channels, not {}", layout.channels);
  }
  const auto product = [&](uint64_t a, uint64_t b) {
    if (b != 0 && a > (uint64_t{1} << 62) / b) fail("{} is too large", to_string(layout));
    return a * b;
  };
  if (product(layout.width, layout.pixel_bytes()) > layout.pitch()) {
    fail("a row pitch of {} bytes does not hold a row of {}", layout.row_pitch, layout.row_bytes());
  }
  product(product(layout.height, layout.depth), layout.pitch());
}

Layout layout_of(const TexelFormat& format, uint64_t width, uint64_t height, uint64_t depth) {
  const auto element = find_element([&](const ElementFacts& known) {
    return known.kind == format.kind && known.bits == format.bits &&
           (!known.suffix.empty() || known.bits == 10);
  });
  if (!element) fail<Unsupported>("no element type has this kind of {}-bit channel", format.bits);
  return {*element, format.channels, width, height, depth};
}

Layout parse_format(std::string_view name, uint64_t width, uint64_t height) {
  auto layout =
      name == "rgb10a2unorm" || name == "rgb10a2" ? Layout{Element::unorm10, 4} : parse_lettered(name);
  if (!layout) layout = parse_counted(name);
  if (!layout) {
    fail("unknown format '{}': give one like rgba16f, rgb8unorm, r32ui or f16x64, or one of {}", name,
         element_names());
  }
  layout->width = width;
  layout->height = height;
  validate(*layout);
  return *layout;
}

std::string format_name(const Layout& layout) {
  const ElementFacts& known = facts(layout.element);
  if (layout.element == Element::unorm10) return "rgb10a2unorm";
  if (layout.channels <= 4 && !known.suffix.empty()) {
    return fmt::format("{}{}", channel_letters.substr(0, layout.channels), known.suffix);
  }
  return layout.channels == 1 ? std::string(known.name) : fmt::format("{}x{}", known.name, layout.channels);
}

std::string to_string(const Layout& layout) {
  const std::string depth = layout.depth == 1 ? "" : fmt::format("x{}", layout.depth);
  return fmt::format("{}x{}{} {}", layout.width, layout.height, depth, format_name(layout));
}

uint64_t channel_bits(Element element, const uint8_t* pixel, uint32_t channel) {
  if (element == Element::unorm10) return load<uint32_t>(pixel) >> 10 * channel & 1023;
  const size_t size = element_bytes(element);
  uint64_t bits = 0;
  std::memcpy(&bits, pixel + channel * size, size);
  return bits;
}

double channel_value(Element element, const uint8_t* pixel, uint32_t channel) {
  if (element == Element::unorm10) {
    return static_cast<double>(unpack_unorm10(load<uint32_t>(pixel), channel)) / Unorm10Codec::unit;
  }
  double value = 0;
  decode(element, pixel + size_t{channel} * element_bytes(element), 1, &value);
  return value;
}

void decode(Element element, const uint8_t* values, uint64_t count, float* out) {
  decode_as(element, values, count, out);
}

void decode(Element element, const uint8_t* values, uint64_t count, double* out) {
  decode_as(element, values, count, out);
}

}  // namespace lockstep::image
