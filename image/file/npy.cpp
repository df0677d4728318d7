// NumPy's format: a signature, a version, the length of a header, the header (a Python dict), the values.

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/limits.h"
#include "image/file/codecs.h"
#include "image/file/convert.h"

namespace lockstep::image {
namespace {

/// As in "f4", for a type that NumPy has.
std::string dtype_of(Element element) {
  return fmt::format("{}{}", to_string(element).front(), element_bytes(element));
}

/// A bool is read as a byte.
std::optional<Element> parse_dtype(std::string_view code) {
  using enum Element;
  for (const Element element : {u8, u16, u32, u64, i8, i16, i32, i64, f16, f32, f64}) {
    if (code == dtype_of(element)) return element;
  }
  return code == "b1" ? std::optional(u8) : std::nullopt;
}

struct Header {
  Element element{};
  std::string opaque_dtype;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<uint64_t> shape;
};

class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::vector<std::string_view> keys;
    expect("{");
    while (!take("}")) {
      keys.push_back(quoted());
      expect(":");
      value(keys.back());
      take(",");
    }
    std::ranges::sort(keys);
    if (keys != std::vector<std::string_view>{"descr", "fortran_order", "shape"}) malformed();
    return header_;
  }

 private:
  [[noreturn]] static void malformed() { fail("its header is malformed"); }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) malformed();
  }

  std::string_view quoted() {
    const bool single = take("'");
    if (!single) expect("\"");
    const size_t end = rest_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) malformed();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void value(std::string_view key) {
    if (key == "descr") return dtype();
    if (key == "shape") return shape();
    header_.fortran_order = take("True");
    if (!header_.fortran_order) expect("False");
  }

  void dtype() {
    if (take("[")) fail("it holds records; only arrays of numbers can be compared");
    const std::string_view name = quoted();
    const bool has_order = name.find_first_of("<>|=") == 0;
    const std::string_view code = name.substr(has_order ? 1 : 0);
    // What NumPy writes for types that it does not know, such as bf16 and the 8-bit floats.
    if (code == "V1" || code == "f1" || code == "V2") {
      header_.opaque_dtype = name;
      header_.element = code == "V2" ? Element::u16 : Element::u8;
    } else if (const std::optional<Element> element = parse_dtype(code)) {
      header_.element = *element;
    } else {
      fail("its dtype is '{}', and only bool, integers and floats of up to 64 bits can be compared", name);
    }
    header_.big_endian = name.starts_with('>');
  }

  void shape() {
    expect("(");
    while (!take(")")) {
      uint64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc()) malformed();
      rest_.remove_prefix(end - rest_.data());
      header_.shape.push_back(size);
      take("L");  // Python 2 wrote these.
      take(",");
    }
  }

  std::string_view rest_;
  Header header_;
};

/// The last of three or more axes is the channels if it is short enough; leading axes become slices.
Layout layout_of(Element element, std::vector<uint64_t> axes) {
  const auto take_last = [&axes] {
    if (axes.empty()) return uint64_t{1};
    const uint64_t size = axes.back();
    axes.pop_back();
    return size;
  };
  Layout layout{.element = element};
  if (axes.size() >= 3 && axes.back() <= 4) layout.channels = static_cast<uint32_t>(take_last());
  layout.width = take_last();
  layout.height = take_last();
  while (!axes.empty()) layout.depth *= take_last();
  return layout;
}

LargeBuffer to_c_order(const LargeBuffer& values, std::vector<uint64_t> shape, uint32_t size) {
  std::erase(shape, 1);
  std::vector<uint64_t> strides(shape.size(), size);
  for (size_t axis = 1; axis < shape.size(); ++axis) strides[axis] = strides[axis - 1] * shape[axis - 1];
  LargeBuffer result(values.size());
  std::vector<uint64_t> index(shape.size());
  uint64_t from = 0;
  for (uint64_t to = 0; to < values.size(); to += size) {
    std::memcpy(result.data() + to, values.data() + from, size);
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

}  // namespace

Image read_npy(const File& file) {
  std::array<uint8_t, 12> start{};
  if (file.size() < start.size()) fail("it is cut off");
  file.read_at(0, start);
  const uint8_t version = start[6];
  if (version < 1 || version > 3) fail("it is of .npy version {}, and only 1 to 3 are known", version);
  const uint64_t header_at = version == 1 ? 10 : 12;
  const uint64_t header_size = version == 1 ? load<uint16_t>(&start[8]) : load<uint32_t>(&start[8]);
  if (header_size > limits::npy_header_bytes) fail("it claims a header of {} bytes", header_size);
  if (!fits(header_at, header_size, file.size())) fail("it is cut off");
  Bytes text(header_size);
  file.read_at(header_at, text);
  const Header header = HeaderParser(as_text(text)).parse();

  const uint32_t size = element_bytes(header.element);
  const uint64_t present = file.size() - header_at - header_size;
  uint64_t claimed = size;
  for (const uint64_t axis : header.shape) {
    if (axis == 0) fail("its array is empty");
    if (__builtin_mul_overflow(claimed, axis, &claimed)) fail("it claims more values than can exist");
  }
  if (claimed != present) fail("its shape needs {} bytes of values, and it has {}", claimed, present);

  Image image{.layout = layout_of(header.element, header.shape), .pixels = LargeBuffer(claimed)};
  image.shape = header.shape;
  image.opaque_dtype = header.opaque_dtype;
  file.read_at(header_at + header_size, image.pixels.view());
  if (header.big_endian) {
    uint8_t* values = image.pixels.data();
    for (uint64_t at = 0; at < claimed; at += size) std::reverse(values + at, values + at + size);
  }
  if (header.fortran_order) image.pixels = to_c_order(image.pixels, header.shape, size);
  return image;
}

Element npy_element(Element element) {
  if (element == Element::e4m3 || element == Element::e5m2) return Element::f16;
  return element == Element::bf16 ? Element::f32 : code_element(element);
}

Bytes encode_npy(const Layout& layout, ByteView pixels) {
  // Axes of one are left out, unless layout_of() would then take another axis for them.
  const bool with_channels = layout.channels > 1 || (layout.depth > 1 && layout.width <= 4);
  std::string shape;
  if (layout.depth > 1) shape += fmt::format("{}, ", layout.depth);
  if (layout.rows() > 1 || with_channels) shape += fmt::format("{}, ", layout.height);
  shape += fmt::format("{},", layout.width);
  if (with_channels) shape += fmt::format(" {},", layout.channels);

  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  element_bytes(layout.element) == 1 ? '|' : '<', dtype_of(layout.element), shape);
  Bytes file{0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, 0, 0};
  header.resize(round_up(file.size() + header.size() + 1, 64) - file.size(), ' ');
  header.back() = '\n';
  store(&file[8], static_cast<uint16_t>(header.size()));
  std::ranges::copy(header, std::back_inserter(file));
  file.insert(file.end(), pixels.begin(), pixels.end());
  return file;
}

}  // namespace lockstep::image
