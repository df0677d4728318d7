#pragma once

// EXR, PNG, .npy and headerless files. The code is in image/file/, a library of its own
// (lockstep_image_file), so that what is loaded into a user's program does not link OpenEXR.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/os/large_buffer.h"
#include "image/layout.h"

namespace lockstep::image {

enum class FileFormat : uint8_t { exr, png, npy, raw };

const char* to_string(FileFormat format);

/// A rectangle in an EXR file's coordinates.
struct Window {
  int64_t x = 0;
  int64_t y = 0;
  uint64_t width = 0;
  uint64_t height = 0;

  friend bool operator==(const Window&, const Window&) = default;
};

/// Tightly packed pixels in the type that the file has them in.
struct Image {
  Layout layout;
  LargeBuffer pixels;
  /// Which of its file's images this is, as in "level 2" or "channel Z". Empty for the main one.
  std::string name;
  std::vector<std::string> channel_names;  ///< Empty unless the file names its channels.
  std::vector<uint64_t> shape;             ///< Of a .npy array.
  std::optional<Window> data_window;       ///< EXR only.
  std::optional<Window> display_window;    ///< EXR only.
  uint32_t level = 0;                      ///< From 0, in the order of the file's mip or rip levels.
  /// A .npy dtype that only gives the size of its values, which `layout` has as unsigned integers.
  std::string opaque_dtype;
  std::string flaw;  ///< A fault of the file that would explain wrong values.
};

/// Every image of a file: one, unless an EXR file has several parts, layers or levels, or channels
/// beside its colours. The format is told from the contents; `headerless` is the layout of a file that
/// has no header. Throws an Error that names the file if it is malformed or cut off.
std::vector<Image> read_images(const std::filesystem::path& path,
                               const std::optional<Layout>& headerless = {});

/// Whether the format can store the layout's channels and slices, even if it must round the values.
bool can_hold(FileFormat format, const Layout& layout);

/// The usual format among those that keep every bit of such pixels.
FileFormat natural_format(const Layout& layout);

struct EncodedImage {
  Bytes bytes;
  std::string loss;   ///< What the format could not keep. Empty when every value is kept exactly.
  Element element{};  ///< What the file keeps the values in.
};

/// `pixels` may have a row pitch. Throws Unsupported unless can_hold(). In EXR and PNG, slices lie one
/// below the other.
EncodedImage encode_image(FileFormat format, const Layout& layout, ByteView pixels);

}  // namespace lockstep::image
