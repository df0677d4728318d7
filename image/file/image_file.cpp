#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/lfs_pointer.h"
#include "base/limits.h"
#include "image/file/codecs.h"
#include "image/file/convert.h"

namespace lockstep::image {
namespace {

constexpr std::array<std::pair<FileFormat, std::string_view>, 3> signatures{{
    {FileFormat::exr, "\x76\x2f\x31\x01"},
    {FileFormat::png, "\x89PNG\r\n\x1a\n"},
    {FileFormat::npy, "\x93NUMPY"},
}};

/// The format that a file's name promises, or else that its first bytes show. A headerless frame may start
/// with any bytes, so one of the expected size is taken as such.
FileFormat format_of(const File& file, const std::optional<Layout>& headerless) {
  Bytes start(std::min<uint64_t>(file.size(), 8));
  file.read_at(0, start);
  std::string extension = file.path().extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  const auto is_named = [&](const auto& known) {
    return extension == fmt::format(".{}", to_string(known.first));
  };
  const bool promised = std::ranges::any_of(signatures, is_named);
  if (!promised && headerless && headerless->bytes() == file.size()) return FileFormat::raw;
  for (const auto& [format, magic] : signatures) {
    if (as_text(start).starts_with(magic)) return format;
  }
  if (promised) fail("it does not start as a {} file does", extension);
  return FileFormat::raw;
}

Image read_raw(const File& file, const std::optional<Layout>& layout) {
  if (!layout) fail("it is not EXR, PNG or .npy, and a headerless frame needs a format and a size");
  validate(*layout);
  if (file.size() != layout->bytes()) {
    fail("it has {} bytes, and a {} frame has {}", file.size(), to_string(*layout), layout->bytes());
  }
  Image image{.layout = *layout, .pixels = LargeBuffer(layout->bytes())};
  file.read_at(0, image.pixels.view());
  return image;
}

std::vector<Image> read_any(const File& file, const std::optional<Layout>& headerless) {
  if (file.size() == 0) fail("it is empty");
  if (is_lfs_pointer(file)) fail("it is {}", lfs_pointer_advice);
  const FileFormat format = format_of(file, headerless);
  if (format == FileFormat::exr) return read_exr(file);
  std::vector<Image> images;
  images.push_back(format == FileFormat::png   ? read_png(file)
                   : format == FileFormat::npy ? read_npy(file)
                                               : read_raw(file, headerless));
  return images;
}

Element stored_element(FileFormat format, Element element) {
  if (format == FileFormat::exr) return exr_element(element);
  if (format == FileFormat::png) return png_element(element);
  return format == FileFormat::npy ? npy_element(element) : element;
}

Bytes encode(FileFormat format, const Layout& layout, ByteView pixels) {
  if (format == FileFormat::exr) return encode_exr(layout, pixels);
  if (format == FileFormat::png) return encode_png(layout, pixels);
  return format == FileFormat::npy ? encode_npy(layout, pixels) : Bytes(pixels.begin(), pixels.end());
}

}  // namespace

const char* to_string(FileFormat format) {
  constexpr std::array names{"exr", "png", "npy", "raw"};
  return names.at(static_cast<size_t>(format));
}

std::vector<Image> read_images(const std::filesystem::path& path, const std::optional<Layout>& headerless) {
  const File file = File::open(path);
  try {
    return read_any(file, headerless);
  } catch (const std::bad_alloc&) {
    fail("cannot read {}: its pixels do not fit in memory", path.string());
  } catch (const std::exception& error) {
    fail("cannot read {}: {}", path.string(), error.what());
  }
}

bool can_hold(FileFormat format, const Layout& layout) {
  if (format == FileFormat::npy || format == FileFormat::raw) return true;
  return layout.channels <= 4 && layout.pixels() != 0 && layout.width <= limits::image_side &&
         layout.rows() <= limits::image_side;
}

FileFormat natural_format(const Layout& layout) {
  if (layout.height == 1 || layout.depth != 1 || !can_hold(FileFormat::exr, layout)) return FileFormat::npy;
  if (layout.element == Element::f16 || layout.element == Element::f32) return FileFormat::exr;
  return png_element(layout.element) == layout.element ? FileFormat::png : FileFormat::npy;
}

EncodedImage encode_image(FileFormat format, const Layout& layout, ByteView pixels) {
  validate(layout);
  if (pixels.size() < layout.bytes()) fail("{} bytes are too few for {}", pixels.size(), to_string(layout));
  if (!can_hold(format, layout)) fail<Unsupported>("{} cannot hold {}", to_string(format), to_string(layout));
  const Element stored = stored_element(format, layout.element);
  if (stored == layout.element && layout.pitch() == layout.row_bytes()) {
    return {.bytes = encode(format, layout, pixels.first(layout.bytes())), .element = stored};
  }
  const Converted converted = convert(layout, pixels, stored);
  EncodedImage result{.bytes = encode(format, converted.layout, converted.pixels.view()), .element = stored};
  if (converted.inexact != 0) {
    result.loss = fmt::format("{} of {} {} values are rounded or clamped to {}", converted.inexact,
                              layout.values(), to_string(layout.element), to_string(stored));
  }
  return result;
}

}  // namespace lockstep::image
