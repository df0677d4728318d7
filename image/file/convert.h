#pragma once

#include "base/os/large_buffer.h"
#include "image/layout.h"

namespace lockstep::image {

struct Converted {
  Layout layout;  ///< Tightly packed.
  LargeBuffer pixels;
  uint64_t inexact = 0;  ///< Values that were rounded or clamped.
};

/// Keeps each number, except that between normalised and integer elements it keeps the stored code.
/// `to` is the layout's own element, an integer, unorm16, f16, f32 or f64.
Converted convert(const Layout& layout, ByteView pixels, Element to);

/// The element in which values of both can be compared: the narrowest that holds both, or else f64.
/// A normalised element has one in common only with the integer of its codes (the answer is then
/// `first`, and no bits change), or if both are unorm8 or unorm16. Otherwise there is none.
std::optional<Element> common_element(Element first, Element second);

/// The integer that holds a normalised element's codes; any other element itself.
Element code_element(Element element);

}  // namespace lockstep::image
