#include "image/image_file.h"

#include <ImfChannelList.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfMultiPartOutputFile.h>
#include <ImfOutputPart.h>
#include <ImfPartType.h>
#include <ImfTiledOutputFile.h>

#include <numeric>
#include <random>

#include "base/error.h"
#include "base/file.h"
#include "image/file/convert.h"
#include "image/float_format.h"
#include "tests/support/catch.h"

namespace lockstep::image {
namespace {

using test::contains;

/// Smooth with some noise, so that some chunks compress and some do not.
Bytes sample_bytes(size_t size) {
  std::mt19937 random(size);
  Bytes bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = i / 4096 % 3 == 2 ? random() : i / 64;
  return bytes;
}

Bytes bytes_of(const LargeBuffer& buffer) {
  return {buffer.data(), buffer.data() + buffer.size()};
}

template <class Value>
ByteView view_of(const std::vector<Value>& values) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(Value)};
}

Image read_one(const std::filesystem::path& path, const std::optional<Layout>& headerless = {}) {
  std::vector<Image> images = read_images(path, headerless);
  REQUIRE(images.size() == 1);
  return std::move(images[0]);
}

/// Adds interleaved channels of one type to what OpenEXR itself is to write.
void add_channels(Imf::Header& header, Imf::FrameBuffer& buffer, const std::vector<std::string>& names,
                  Imf::PixelType type, const Bytes& pixels) {
  const size_t size = type == Imf::HALF ? 2 : 4;
  for (size_t i = 0; i < names.size(); ++i) {
    header.channels().insert(names[i], Imf::Channel(type));
    buffer.insert(names[i],
                  Imf::Slice::Make(type, &pixels[i * size], header.dataWindow(), size * names.size()));
  }
}

void write_parts(const std::filesystem::path& path, std::vector<Imf::Header> headers,
                 const Imf::FrameBuffer& buffer) {
  for (size_t i = 0; i < headers.size(); ++i) {
    headers[i].setName(std::to_string(i));
    headers[i].setType(Imf::SCANLINEIMAGE);
  }
  Imf::MultiPartOutputFile file(path.c_str(), headers.data(), static_cast<int>(headers.size()));
  for (int i = 0; i < file.parts(); ++i) {
    Imf::OutputPart part(file, i);
    part.setFrameBuffer(buffer);
    part.writePixels(part.header().dataWindow().size().y + 1);
  }
}

TEST_CASE("every half survives EXR and .npy bit for bit") {
  const TemporaryFolder folder;
  std::vector<uint16_t> halves(65536);
  std::iota(halves.begin(), halves.end(), 0);
  const Layout layout{Element::f16, 4, 128, 128};
  for (const FileFormat format : {FileFormat::exr, FileFormat::npy, FileFormat::raw}) {
    const EncodedImage encoded = encode_image(format, layout, view_of(halves));
    CHECK(encoded.loss.empty());
    write_file(folder / "all", encoded.bytes);
    const Image image = read_one(folder / "all", layout);
    CHECK(image.layout == layout);
    CHECK(std::ranges::equal(image.pixels.view(), view_of(halves)));
  }
}

TEST_CASE("the natural format of every element loses nothing, and drops the row padding") {
  const TemporaryFolder folder;
  for (int index = 0; index < element_count; ++index) {
    for (const uint32_t channels : {1, 2, 3, 4}) {
      const auto element = static_cast<Element>(index);
      if (element == Element::unorm10 && channels != 4) continue;
      Layout layout{element, channels, 67, 35};
      layout.row_pitch = layout.row_bytes() + 24;
      INFO(to_string(layout));
      const Bytes pixels = sample_bytes(layout.bytes());
      const EncodedImage encoded = encode_image(natural_format(layout), layout, pixels);
      CHECK(encoded.loss.empty());
      write_file(folder / "image", encoded.bytes);
      const Image image = read_one(folder / "image");
      REQUIRE(image.layout.channels == channels);
      REQUIRE(image.layout.width == layout.width);
      REQUIRE(image.layout.height == layout.height);
      size_t wrong = 0;
      for (uint64_t i = 0; i < layout.values(); ++i) {
        const uint64_t x = i / channels % layout.width;
        const uint64_t y = i / channels / layout.width;
        const uint8_t* before = &pixels[layout.offset(x, y)];
        const uint8_t* after = image.pixels.data() + image.layout.offset(x, y);
        const auto channel = static_cast<uint32_t>(i % channels);
        if (is_floating(element) && image.layout.element != element) {
          const double expected = channel_value(element, before, channel);
          const double got = channel_value(image.layout.element, after, channel);
          wrong += expected == got || (std::isnan(expected) && std::isnan(got)) ? 0 : 1;
        } else {
          wrong +=
              channel_bits(element, before, channel) != channel_bits(image.layout.element, after, channel);
        }
      }
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("a format says what it cannot keep") {
  const std::vector<float> values{0, 1, 0.3F, 7};
  CHECK_THAT(encode_image(FileFormat::png, {Element::f32, 1, 4}, view_of(values)).loss, contains("2 of 4"));
  const std::vector<int32_t> integers{-5, 1 << 24, (1 << 24) + 1};
  CHECK_THAT(encode_image(FileFormat::exr, {Element::i32, 1, 3}, view_of(integers)).loss, contains("1 of 3"));
  CHECK_THROWS_AS(encode_image(FileFormat::exr, {Element::u8, 5, 1}, Bytes(5)), Unsupported);
  CHECK_THROWS_WITH(encode_image(FileFormat::npy, {Element::f32, 1, 5}, view_of(values)),
                    contains("too few"));
}

TEST_CASE("what OpenEXR writes without loss is read exactly") {
  const TemporaryFolder folder;
  const auto compression = GENERATE(Imf::NO_COMPRESSION, Imf::RLE_COMPRESSION, Imf::ZIPS_COMPRESSION,
                                    Imf::ZIP_COMPRESSION, Imf::PIZ_COMPRESSION);
  const auto order = GENERATE(Imf::INCREASING_Y, Imf::DECREASING_Y);
  const size_t parts = GENERATE(1, 2);
  Imf::Header header(10, 10);
  header.dataWindow() = {{-7, -21}, {93, 301}};
  header.compression() = compression;
  header.lineOrder() = order;
  const size_t pixels = size_t{101} * 323;
  const std::vector contents{sample_bytes(pixels * 6), sample_bytes(pixels * 16), sample_bytes(pixels * 4)};
  Imf::FrameBuffer buffer;
  add_channels(header, buffer, {"R", "G", "B"}, Imf::HALF, contents[0]);
  add_channels(header, buffer, {"glow.R", "glow.G", "glow.B", "glow.A"}, Imf::FLOAT, contents[1]);
  add_channels(header, buffer, {"id"}, Imf::UINT, contents[2]);
  write_parts(folder / "a.exr", std::vector(parts, header), buffer);

  const std::vector<Image> images = read_images(folder / "a.exr");
  REQUIRE(images.size() == 3 * parts);
  for (size_t i = 0; i < images.size(); ++i) CHECK((bytes_of(images[i].pixels) == contents[i % 3]));
  CHECK(images[0].layout == Layout{Element::f16, 3, 101, 323});
  CHECK(images[0].data_window == Window{-7, -21, 101, 323});
  CHECK(images[1].name == (parts == 1 ? "layer glow" : "part 0, layer glow"));
  CHECK(images.back().name == (parts == 1 ? "channel id" : "part 1, channel id"));
}

TEST_CASE("colours of mixed types are widened") {
  const TemporaryFolder folder;
  Imf::Header header(1, 1);
  Imf::FrameBuffer buffer;
  const Bytes half{0x00, 0x3c};
  const Bytes single{0, 0, 0, 0x40};
  add_channels(header, buffer, {"R"}, Imf::HALF, half);
  add_channels(header, buffer, {"G"}, Imf::FLOAT, single);
  write_parts(folder / "a.exr", {header}, buffer);
  CHECK(std::ranges::equal(read_one(folder / "a.exr").pixels.view(), view_of(std::vector{1.0F, 2.0F})));
}

TEST_CASE("every mip level is read") {
  const TemporaryFolder folder;
  Imf::Header header(16, 8);
  header.setTileDescription({4, 4, Imf::MIPMAP_LEVELS});
  Bytes pixels(size_t{16} * 8 * 2);
  Imf::FrameBuffer buffer;
  add_channels(header, buffer, {"Y"}, Imf::HALF, pixels);
  {
    Imf::TiledOutputFile file((folder / "a.exr").c_str(), header);
    file.setFrameBuffer(buffer);
    for (int level = 0; level < file.numLevels(); ++level) {
      std::ranges::fill(pixels, level + 1);
      file.writeTiles(0, file.numXTiles(level) - 1, 0, file.numYTiles(level) - 1, level);
    }
  }
  const std::vector<Image> images = read_images(folder / "a.exr");
  REQUIRE(images.size() == 5);
  CHECK(images[2].name == "level 2");
  CHECK(bytes_of(images[2].pixels) == Bytes(size_t{4} * 2 * 2, 3));
}

TEST_CASE("a file cut off anywhere is refused in one line that names it") {
  const TemporaryFolder folder;
  const FileFormat format = GENERATE(FileFormat::exr, FileFormat::png, FileFormat::npy, FileFormat::raw);
  const Layout layout{format == FileFormat::png ? Element::unorm16 : Element::f16, 3, 5, 20};
  const Bytes whole = encode_image(format, layout, sample_bytes(layout.bytes())).bytes;
  const auto path = folder / (std::string("cut.") + to_string(format));
  for (size_t size = 0; size < whole.size(); ++size) {
    write_file(path, ByteView(whole).first(size));
    REQUIRE_THROWS_WITH(read_images(path, layout), contains(path.string()) && !contains("\n"));
  }
}

TEST_CASE("an EXR header that claims more than the file holds is refused") {
  const TemporaryFolder folder;
  const Layout layout{Element::f16, 4, 64, 64};
  const Bytes sound = encode_image(FileFormat::exr, layout, Bytes(layout.bytes())).bytes;
  using namespace std::string_view_literals;
  const std::string_view attribute = "dataWindow\0box2i\0"sv;
  const size_t last_x = as_text(sound).find(attribute) + attribute.size() + 12;
  const auto [width, height] = GENERATE(std::pair{65, 64}, std::pair{900000, 64}, std::pair{64, 900000},
                                        std::pair{900000, 900000}, std::pair{1 << 30, 1 << 30});
  Bytes forged = sound;
  store<int32_t>(&forged[last_x], width - 1);
  store<int32_t>(&forged[last_x + 4], height - 1);
  write_file(folder / "a.exr", forged);
  CHECK_THROWS_AS(read_images(folder / "a.exr"), Error);
}

TEST_CASE("two elements meet in one that holds both") {
  CHECK(common_element(Element::f16, Element::f32) == Element::f32);
  CHECK(common_element(Element::f16, Element::bf16) == Element::f32);
  CHECK(common_element(Element::e4m3, Element::u8) == Element::f16);
  CHECK(common_element(Element::u32, Element::f32) == Element::f64);
  CHECK(common_element(Element::u8, Element::i8) == Element::i16);
  CHECK(common_element(Element::u8, Element::unorm8) == Element::u8);
  CHECK(common_element(Element::unorm8, Element::u8) == Element::unorm8);
  CHECK(common_element(Element::unorm16, Element::unorm8) == Element::unorm16);
  CHECK(!common_element(Element::unorm8, Element::f32));

  const std::vector<uint64_t> large{uint64_t{1} << 63, (uint64_t{1} << 53) + 1, 5};
  CHECK(convert({Element::u64, 1, 3}, view_of(large), Element::f64).inexact == 1);
  CHECK(convert({Element::u64, 1, 3}, view_of(large), Element::i64).inexact == 1);
  const std::vector<uint16_t> signalling{0xff81};
  CHECK(load<uint32_t>(convert({Element::bf16, 1, 1}, view_of(signalling), Element::f32).pixels.data()) ==
        0xff810000);
}

}  // namespace
}  // namespace lockstep::image
