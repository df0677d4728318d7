#pragma once

// One reader and one encoder for each format. A reader's errors do not name the file.

#include "base/file.h"
#include "image/image_file.h"

namespace lockstep::image {

std::vector<Image> read_exr(const File& file);
Image read_png(const File& file);
Image read_npy(const File& file);

/// The element type in which each format stores values of `element`.
Element exr_element(Element element);
Element png_element(Element element);
Element npy_element(Element element);

// These take tightly packed pixels of an element type that the format stores.
Bytes encode_exr(const Layout& layout, ByteView pixels);
Bytes encode_png(const Layout& layout, ByteView pixels);
Bytes encode_npy(const Layout& layout, ByteView pixels);

}  // namespace lockstep::image
