#include "corpora/common/program.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace lockstep::corpus {
namespace {

bool all_right = true;

Options parse(std::span<char*> arguments, Options options) {
  for (size_t index = 0; index < arguments.size(); index += 2) {
    const auto option = options.find(arguments[index]);
    if (option == options.end()) {
      std::string message = std::string("unknown option ") + arguments[index] + "; there are";
      for (const auto& known : options) message += " " + known.first;
      throw std::runtime_error(message);
    }
    if (index + 1 == arguments.size()) throw std::runtime_error(option->first + " needs a value");
    option->second = arguments[index + 1];
  }
  return options;
}

}  // namespace

int run_program(int argc, char** argv, Options defaults, const std::function<void(const Options&)>& body) {
  try {
    body(parse(std::span(argv, argc).subspan(1), std::move(defaults)));
    return all_right ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 2;
  }
}

std::string beside_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

std::vector<char> read_module(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path + "; name the kernels' file with --module");
  std::vector<char> image(std::istreambuf_iterator<char>(file), {});
  image.push_back('\0');
  return image;
}

void report(const std::string& what, const std::string& value, bool right) {
  std::printf("%-44s %-20s %s\n", what.c_str(), value.c_str(), right ? "ok" : "WRONG");
  all_right &= right;
}

std::string checksum(std::span<const std::byte> bytes) {
  char text[17];
  std::snprintf(text, sizeof text, "%016" PRIx64, XXH3_64bits(bytes.data(), bytes.size()));
  return text;
}

}  // namespace lockstep::corpus
