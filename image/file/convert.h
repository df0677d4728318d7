#pragma once

#include "base/os/large_buffer.h"
#include "image/layout.h"

namespace lockstep::image {

struct Converted {
  Layout layout;  ///< Tightly packed.
  LargeBuffer pixels;
  uint64_t inexact = 0;  ///< Values that were rounded or clamped.
};

/// Converts by value, but between normalised and integer elements by code.
/// `to` is the layout's own element, an integer, unorm16, f16, f32 or f64.
Converted convert(const Layout& layout, ByteView pixels, Element to);

/// The element in which values of both can be compared: the narrowest that holds both, or else f64.
/// Nothing when one is normalised, unless the other is the integer of its codes or both are UNORM bytes
/// or words. Against its integer, a normalised element is itself the answer and no bits need change.
std::optional<Element> common_element(Element first, Element second);

/// The integer that holds a normalised element's codes; any other element itself.
Element code_element(Element element);

}  // namespace lockstep::image
