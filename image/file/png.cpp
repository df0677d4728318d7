// Codes are read and written as they are: no gamma, colour profile or premultiplication is applied.

#include <png.h>

#include <array>

#include "base/error.h"
#include "base/limits.h"
#include "image/file/codecs.h"

namespace lockstep::image {
namespace {

/// libpng's state, for one direction.
class Png {
 public:
  enum Direction : uint8_t { reading, writing };

  explicit Png(Direction direction)
      : direction_(direction),
        png_((direction == reading ? png_create_read_struct : png_create_write_struct)(
            PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {
    if (png_ == nullptr) throw std::bad_alloc();
  }
  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;
  ~Png() {
    if (direction_ == reading) {
      png_destroy_read_struct(&png_, &info_, nullptr);
    } else {
      png_destroy_write_struct(&png_, &info_);
    }
  }

  /// Turns libpng's longjmp into an Error, so `calls` must hold nothing that has a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) fail("{}", message_.data());  // NOLINT(cert-err52-cpp)
    calls(png_, info_);
  }

 private:
  static void on_error(png_structp png, png_const_charp message) {
    auto& kept = static_cast<Png*>(png_get_error_ptr(png))->message_;
    std::string_view(message).copy(kept.data(), kept.size() - 1);
    png_longjmp(png, 1);
  }

  Direction direction_;
  std::array<char, 256> message_{};
  png_structp png_;
  png_infop info_;
};

void take_bytes(png_structp png, png_bytep into, size_t count) {
  ByteView& rest = *static_cast<ByteView*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "it is cut off");
  std::memcpy(into, rest.data(), count);
  rest = rest.subspan(count);
}

void append_bytes(png_structp png, png_bytep bytes, size_t count) {
  Bytes& file = *static_cast<Bytes*>(png_get_io_ptr(png));
  try {
    file.insert(file.end(), bytes, bytes + count);
    return;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it must not unwind through libpng.
  }
  png_error(png, "out of memory");
}

/// libpng would read the first frame and ignore the others.
bool is_animated(ByteView file) {
  constexpr uint64_t chunk_overhead = 12;
  for (uint64_t at = 8; fits(at, chunk_overhead, file.size());
       at += chunk_overhead + png_get_uint_32(&file[at])) {
    if (as_text(file.subspan(at + 4, 4)) == "acTL") return true;
  }
  return false;
}

std::vector<std::string> channel_names(uint32_t channels) {
  std::vector<std::string> names{"Y"};
  if (channels > 2) names = {"R", "G", "B"};
  if (channels % 2 == 0) names.emplace_back("A");
  return names;
}

}  // namespace

Image read_png(const File& file) {
  Bytes contents(file.size());
  file.read_at(0, contents);
  if (is_animated(contents)) fail("it is animated; save its frames as numbered files");
  ByteView rest = contents;
  Png reader(Png::reading);
  Layout layout;
  uint64_t stored_bytes = 0;
  reader.run([&](png_structp png, png_infop info) {
    png_set_read_fn(png, &rest, take_bytes);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    // libpng would make room for whatever a text or a profile claims. This skips all but the pixels' chunks.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png, info);
    layout.width = png_get_image_width(png, info);
    layout.height = png_get_image_height(png, info);
    stored_bytes = png_get_rowbytes(png, info) * layout.height;
  });
  if (std::max(layout.width, layout.height) > limits::image_side ||
      stored_bytes / limits::best_deflate_ratio > contents.size()) {
    fail("it claims {}x{} pixels in {} bytes", layout.width, layout.height, contents.size());
  }
  reader.run([&](png_structp png, png_infop info) {
    png_set_expand(png);
    png_set_swap(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, info);
    layout.channels = png_get_channels(png, info);
    layout.element = png_get_bit_depth(png, info) == 16 ? Element::unorm16 : Element::unorm8;
  });
  if (layout.bytes() > limits::unpacked_image_bytes) fail("{} is too large", to_string(layout));

  Image image{.layout = layout, .pixels = LargeBuffer(layout.bytes())};
  image.channel_names = channel_names(layout.channels);
  std::vector<png_bytep> rows(layout.height);
  for (uint64_t y = 0; y < rows.size(); ++y) rows[y] = image.pixels.data() + layout.offset(0, y);
  reader.run([&](png_structp png, png_infop /*info*/) {
    // Surplus rows or a bad checksum in the pixel data would otherwise be only a warning.
    png_set_benign_errors(png, 0);
    png_read_image(png, rows.data());
    png_read_end(png, nullptr);
  });
  return image;
}

Element png_element(Element element) {
  if (element == Element::unorm8 || element == Element::u8) return element;
  const ChannelKind kind = kind_of(element);
  const bool integer = kind == ChannelKind::unsigned_integer || kind == ChannelKind::signed_integer;
  return integer ? Element::u16 : Element::unorm16;
}

Bytes encode_png(const Layout& layout, ByteView pixels) {
  constexpr std::array colour_types{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                    PNG_COLOR_TYPE_RGB_ALPHA};
  const int colour_type = colour_types.at(layout.channels - 1);
  Bytes file;
  Png(Png::writing).run([&](png_structp png, png_infop info) {
    png_set_write_fn(png, &file, append_bytes, [](png_structp) {});
    png_set_IHDR(png, info, layout.width, layout.rows(), static_cast<int>(8 * element_bytes(layout.element)),
                 colour_type, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    // Several times quicker than the defaults, for a slightly larger file.
    png_set_compression_level(png, 2);
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_SUB);
    png_write_info(png, info);
    png_set_swap(png);
    for (uint64_t row = 0; row < layout.rows(); ++row) png_write_row(png, &pixels[layout.offset(0, row)]);
    png_write_end(png, nullptr);
  });
  return file;
}

}  // namespace lockstep::image
