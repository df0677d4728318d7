// .npy, EXR, PNG and headerless files. For the last, the text before the first NUL is the format.

#include <algorithm>

#include "image/image_file.h"
#include "tests/fuzz/harness.h"

namespace lockstep::fuzz {

void test(ByteView input) {
  const std::string_view format = as_text(input).substr(0, as_text(input).find('\0'));
  std::optional<image::Layout> headerless;
  if (format.size() < input.size() && attempt([&] { headerless = image::parse_format(format, 3, 2); }))
    input = input.subspan(format.size() + 1);
  for (const image::Image& image : image::read_images(scratch_file("frame", input), headerless)) {
    require(attempt([&] { image::validate(image.layout); }), "a layout is valid");
    require(image.pixels.size() == image.layout.bytes(), "pixels fill their layout");
    if (image.pixels.size() > 4096) continue;
    image::encode_image(image::FileFormat::npy, image.layout, image.pixels.view());
  }
}

std::vector<Bytes> make_seeds() {
  using enum image::FileFormat;
  std::vector<Bytes> seeds;
  for (const std::string format : {"rgba16f", "r32f", "rgb8unorm", "rgb10a2", "e4m3x2"}) {
    const image::Layout layout = image::parse_format(format, 3, 2);
    const Bytes pixels(layout.bytes(), 0x3c);
    for (const auto file : {npy, exr, png}) seeds.push_back(image::encode_image(file, layout, pixels).bytes);
    seeds.push_back(to_bytes(format + '\0' + std::string(as_text(pixels))));
  }
  const std::string header = "{'descr': '>u2', 'fortran_order': True, 'shape': (2, 1, 2, 3L), }";
  seeds.push_back(to_bytes(std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' +
                           header + std::string(24, 'x')));
  return seeds;
}

}  // namespace lockstep::fuzz
