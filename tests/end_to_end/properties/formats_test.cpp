// Random values through each format that is written and read in one process.

#include <cmath>
#include <cstdlib>
#include <tuple>

#include "base/serialize.h"
#include "image/image_file.h"
#include "tests/end_to_end/properties/random.h"
#include "tests/support/catch.h"

#include "trace/check.h"
#include "trace/storage/compression.h"
#include "trace/storage/tables.h"
#include "trace/writer.h"

namespace lockstep::trace {
namespace {

using test::Random;

/// Seeds 1 to `count`, or the range in LOCKSTEP_SEEDS.
void for_each_seed(uint64_t count, void (*check)(Random&)) {
  const char* asked = std::getenv("LOCKSTEP_SEEDS");
  const Range seeds = asked != nullptr ? parse_range(asked) : Range{1, count};
  for (uint64_t seed = seeds.first; seed <= seeds.last; ++seed) {
    INFO("LOCKSTEP_SEEDS=" << seed);
    Random random(seed);
    check(random);
  }
}

using serialization::OneOf;

template <class Value>
constexpr uint64_t enumerators = 0;
template <>
constexpr uint64_t enumerators<Filter> = 2;
template <OneOf<ResourceKind, Origin, PtxTrial> Value>
constexpr uint64_t enumerators<Value> = 3;
template <OneOf<MemoryKind, AddressMode, Owner::Kind> Value>
constexpr uint64_t enumerators<Value> = 4;
template <>
constexpr uint64_t enumerators<image::ChannelKind> = 5;

template <class... Types>
void choose(std::variant<Types...>& value, Random& random) {
  value = std::array<std::variant<Types...>, sizeof...(Types)>{Types()...}[random.below(sizeof...(Types))];
}

/// Zero and one are common, since a table leaves out a field that has its default.
template <class Value>
void randomise(Value& value, Random& random) {
  if constexpr (std::is_enum_v<Value>) {
    value = static_cast<Value>(random.below(enumerators<Value>));
  } else if constexpr (std::is_arithmetic_v<Value>) {
    value = static_cast<Value>(random.one_in(2) ? random.below(2) : random.word());
  } else if constexpr (requires { value.begin(); }) {
    if constexpr (requires { value.resize(0); }) value.resize(random.size(8) - 1);
    for (auto& item : value) randomise(item, random);
  } else if constexpr (requires { value.has_value(); }) {
    if (random.one_in(2)) randomise(value.emplace(), random);
  } else if constexpr (requires { value.index(); }) {
    choose(value, random);
    std::visit([&](auto& part) { randomise(part, random); }, value);
  } else {
    std::apply([&](auto&... member) { (randomise(member, random), ...); }, members_of(value));
    if constexpr (std::is_same_v<Value, Resource>) {
      if (value.kind != ResourceKind::array) value.shape = {};
    }
  }
}

template <class Value>
Value random_value(Random& random) {
  Value value;
  randomise(value, random);
  return value;
}

/// Every member, so that equal texts mean equal values.
template <class Value>
std::string text(const Value& value) {
  std::string inner;
  if constexpr (std::is_enum_v<Value> || std::is_integral_v<Value>) {
    inner = std::to_string(static_cast<uint64_t>(value));
  } else if constexpr (std::is_floating_point_v<Value>) {
    inner = std::to_string(value);
  } else if constexpr (requires { value.begin(); }) {
    for (const auto& item : value) inner += text(item);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) inner = text(*value);
  } else if constexpr (requires { value.index(); }) {
    inner = text(value.index()) + std::visit([](const auto& part) { return text(part); }, value);
  } else {
    std::apply([&](const auto&... member) { ((inner += text(member)), ...); }, members_of(value));
  }
  return '(' + inner + ')';
}

/// Stretches of zeros, noise, and ramps with a little noise, so that every encoding has its turn.
Bytes random_contents(size_t size, Random& random) {
  Bytes bytes = random.bytes(size);
  for (size_t at = 0; at < size;) {
    const size_t end = random.one_in(2) ? size : at + random.size(size - at);
    const uint64_t style = random.below(4);
    const Bytes texel = random.bytes(size_t{1} << random.below(7));
    const size_t period = texel.size();
    if (style == 0) std::memset(&bytes[at], 0, end - at);
    const uint8_t* const start = texel.data();
    uint8_t* const data = bytes.data();
    for (; style > 1 && at < end; ++at)
      data[at] = start[at % period] + (style == 2 ? at / period : 0) + (at % 4 == 0 ? data[at] % 4 : 0);
    at = end;
  }
  return bytes;
}

TEST_CASE("every member of every event and call survives its table") {
  for_each_seed(300, [](Random& random) {
    const auto events = random_value<std::vector<Event>>(random);
    std::vector<Event> decoded;
    decode_events(decompress_table(compress_table(encode(events))), [&](const Event& event) {
      decoded.push_back(event);
      return true;
    });
    REQUIRE(text(decoded) == text(events));

    const auto calls = random_value<std::vector<Call>>(random);
    std::vector<Call> decoded_calls;
    decode_calls(encode(calls), [&](const Call& call) { decoded_calls.push_back(call); });
    REQUIRE(text(decoded_calls) == text(calls));

    const auto device = random_value<Device>(random);
    REQUIRE(decode_device(encode(device)) == device);
    const auto ending = random_value<Ending>(random);
    REQUIRE(decode_ending(encode(ending)) == ending);
  });
}

TEST_CASE("a page survives whichever encoding it gets") {
  for_each_seed(200, [](Random& random) {
    const Bytes page = random_contents(page_size, random);
    const Bytes payload = compress_page(hash_page(page), page);
    Bytes back(page_size, 0xee);
    decompress_page(payload, back);
    REQUIRE((back == page));
    REQUIRE((stored_page_hash(payload) == hash_page(page)));
  });
}

/// What a writer was given.
struct Written {
  std::vector<Event> events;
  std::vector<Call> calls;
  std::vector<std::pair<Blob, Bytes>> blobs;
};

Written write_random_trace(Writer& writer, Random& random) {
  Written written;
  const auto append = [&](const Event& event) {
    writer.append(event);
    written.events.push_back(event);
  };
  for (ResourceId id = 1, last = random.size(30); id <= last; ++id) {
    const bool repeats = id > 1 && random.one_in(4);
    const Bytes contents = repeats ? written.blobs[random.below(id - 1)].second
                                   : random_contents(random.size(4 * page_size), random);
    const Blob blob = written.blobs.emplace_back(writer.put_blob(contents), contents).first;
    append(Resource{.id = id, .size = blob.size, .address = uint64_t{id} << 32});
    writer.log(written.calls.emplace_back(random_value<Call>(random)));
    Step step{.number = id, .call = id, .label = random_value<std::string>(random)};
    step.operation = Copy{.to = {id}, .extent = {blob.size}, .host_data = blob};
    for (uint32_t page = 0; page < blob.pages.size(); ++page)
      step.changes.push_back({id, page, blob.pages[page]});
    append(step);
    if (random.one_in(3)) append(DestroyResource{id});
    if (random.one_in(3)) writer.flush();
  }
  writer.finish({.complete = true});
  return written;
}

TEST_CASE("a reader gives back the events, calls and pages that a writer took") {
  for_each_seed(20, [](Random& random) {
    const TemporaryFolder folder;
    Writer writer(folder / "trace", {});
    const Written written = write_random_trace(writer, random);

    const Reader reader(folder / "trace");
    REQUIRE(check(reader).problem.empty());
    Written read;
    reader.for_each_event([&](const Event& event) {
      read.events.push_back(event);
      return true;
    });
    reader.for_each_call([&](const Call& call) { read.calls.push_back(call); });
    REQUIRE(text(read.events) == text(written.events));
    REQUIRE(text(read.calls) == text(written.calls));
    for (const auto& [blob, contents] : written.blobs) REQUIRE((reader.read_blob(blob) == contents));
  });
}

void check_image_file(image::FileFormat format, const image::Layout& layout, const Bytes& pixels) {
  INFO(to_string(layout) << " as " << to_string(format));
  const TemporaryFolder folder;
  const image::EncodedImage encoded = encode_image(format, layout, pixels);
  if (format == natural_format(layout)) REQUIRE(encoded.loss.empty());
  if (!encoded.loss.empty()) return;
  write_file(folder / "image", encoded.bytes);
  image::Layout packed = layout;
  packed.row_pitch = 0;
  const std::vector<image::Image> images = image::read_images(folder / "image", packed);
  REQUIRE(images.size() == 1);
  const image::Layout& read = images[0].layout;
  REQUIRE(read.values() == layout.values());

  // A file may widen the type, and keeps a normalised value as its code or as its value.
  size_t wrong = 0;
  for (uint64_t nth = 0; nth < layout.values(); ++nth) {
    const uint64_t pixel = nth / layout.channels;
    const uint8_t* before = &pixels[layout.offset(pixel % layout.width, pixel / layout.width)];
    const uint8_t* after = images[0].pixels.data() + nth / read.channels * read.pixel_bytes();
    const auto one = [&](auto get) { return get(layout.element, before, nth % layout.channels); };
    const auto other = [&](auto get) { return get(read.element, after, nth % read.channels); };
    const double value = one(image::channel_value);
    const double value_read = other(image::channel_value);
    const bool same_value = value == value_read || (std::isnan(value) && std::isnan(value_read));
    const bool same_code = one(image::channel_bits) == other(image::channel_bits);
    const bool keeps_codes =
        read.element == layout.element || (!is_floating(layout.element) && !is_floating(read.element));
    wrong += !(read.element == layout.element ? same_code : same_value || (keeps_codes && same_code));
  }
  REQUIRE(wrong == 0);
}

TEST_CASE("an image survives every file format that claims to lose nothing") {
  for_each_seed(150, [](Random& random) {
    using enum image::FileFormat;
    image::Layout layout{static_cast<image::Element>(random.below(image::element_count)),
                         static_cast<uint32_t>(1 + random.below(5)), random.size(70), random.size(40),
                         random.size(3)};
    if (layout.element == image::Element::unorm10) layout.channels = 4;
    if (random.one_in(2)) layout.row_pitch = layout.row_bytes() + random.size(20);
    const Bytes pixels = random_contents(layout.bytes(), random);
    for (const image::FileFormat format : {exr, png, npy, raw}) {
      if (can_hold(format, layout)) check_image_file(format, layout, pixels);
    }
  });
}

}  // namespace
}  // namespace lockstep::trace
