// A temporal upscaler that draws its own scene, and prints a checksum of each frame.

#include <charconv>
#include <fstream>
#include <stdexcept>

#include "corpora/common/program.h"
#include "corpora/upscaler/parameters.h"
#include "corpora/upscaler/upscaler.h"

namespace lockstep::corpus::upscaler {
namespace {

constexpr int kLargestSide = 16384;

/// 0 unless all of `text` is a number.
int parse_number(std::string_view text) {
  int number = 0;
  const char* const end = text.data() + text.size();
  return std::from_chars(text.data(), end, number).ptr == end ? number : 0;
}

Extent parse_size(const std::string& text) {
  const size_t cross = text.find('x');
  const Extent size{parse_number(text.substr(0, cross)),
                    cross != std::string::npos ? parse_number(text.substr(cross + 1)) : 0};
  for (const int side : {size.width, size.height}) {
    if (side <= 0 || side > kLargestSide || side % kBloomScale != 0) {
      throw std::runtime_error("--size takes WxH, both multiples of 4 up to 16384, not " + text);
    }
  }
  return size;
}

/// Whether every pixel was written.
bool opaque(std::span<const std::byte> rgba) {
  std::byte alpha{0xff};
  for (size_t at = 3; at < rgba.size(); at += 4) alpha &= rgba[at];
  return alpha == std::byte{0xff};
}

void write_ppm(const std::string& path, std::span<const std::byte> rgba, Extent size) {
  std::ofstream file(path, std::ios::binary);
  file << "P6\n" << size.width << ' ' << size.height << "\n255\n";
  for (size_t at = 0; at < rgba.size(); at += 4) file.write(reinterpret_cast<const char*>(&rgba[at]), 3);
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

void run(const Options& options) {
  const Extent size = parse_size(options.at("--size"));
  const int frames = parse_number(options.at("--frames"));
  if (frames <= 0) throw std::runtime_error("--frames takes a number from 1, not " + options.at("--frames"));
  const std::vector<char> kernels = read_module(options.at("--module"));

  driver = open_driver();
  const Context context(Context::Kind::own);
  Upscaler upscaler(kernels, size);
  std::span<const std::byte> pixels;
  std::string previous;
  for (int frame = 1; frame <= frames; ++frame) {
    pixels = upscaler.next_frame();
    const std::string current = checksum(pixels);
    report("frame " + std::to_string(frame), current,
           current != previous && (frame < frames || opaque(pixels)));
    previous = current;
  }
  if (!options.at("--image").empty()) write_ppm(options.at("--image"), pixels, size);
}

}  // namespace
}  // namespace lockstep::corpus::upscaler

int main(int argc, char** argv) {
  using namespace lockstep::corpus;
  const Options defaults{{"--size", "256x144"},
                         {"--frames", "4"},
                         {"--image", ""},
                         {"--module", beside_program("upscaler.fatbin")}};
  return run_program(argc, argv, defaults, upscaler::run);
}
