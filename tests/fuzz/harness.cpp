#include "tests/fuzz/harness.h"

#include <algorithm>
#include <stdexcept>

#include "base/file.h"

namespace lockstep::fuzz {

namespace fs = std::filesystem;

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

std::vector<fs::path> source_files(std::string_view folder, std::string_view ending) {
  std::vector<fs::path> files;
  for (const fs::path& file : fs::recursive_directory_iterator(fs::path(LOCKSTEP_SOURCE_DIR) / folder)) {
    if (file.string().ends_with(ending)) files.push_back(file);
  }
  if (files.empty()) fail("no file under {} ends in {}", folder, ending);
  std::ranges::sort(files);
  return files;
}

std::vector<Bytes> read_source_files(std::string_view folder, std::initializer_list<const char*> endings) {
  std::vector<Bytes> contents;
  for (const char* ending : endings) {
    for (const fs::path& file : source_files(folder, ending)) contents.push_back(read_file(file));
  }
  return contents;
}

fs::path scratch_path(std::string_view name) {
  static const TemporaryFolder folder;
  return folder / name;
}

fs::path scratch_file(std::string_view name, ByteView contents) {
  fs::path path = scratch_path(name);
  // Some file systems flush a file that is truncated and written again.
  fs::remove(path);
  write_file(path, contents);
  return path;
}

Bytes to_bytes(std::string_view text) {
  return {text.begin(), text.end()};
}

Bytes as_utf16(ByteView text) {
  Bytes wide{0xff, 0xfe};
  for (const uint8_t letter : text) {
    if (letter == '\n') wide.insert(wide.end(), {'\r', 0});
    wide.insert(wide.end(), {letter, 0});
  }
  return wide;
}

}  // namespace lockstep::fuzz
