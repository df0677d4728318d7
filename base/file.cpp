#include "base/file.h"

#include <algorithm>

#include "base/os/this_process.h"

namespace lockstep {
namespace {

/// Whether the name has an accent as a character of its own (U+0300 to U+033F), as macOS writes them.
bool is_decomposed(const std::filesystem::path& path) {
  return path.filename().string().find('\xcc') != std::string::npos;
}

/// Whether the first part of the path that is missing may be there, spelt with other characters.
bool may_have_lookalike(std::filesystem::path path) {
  std::error_code unreadable;
  while (path.has_relative_path() && !std::filesystem::exists(path.parent_path() / ".", unreadable))
    path = path.parent_path();
  const std::string name = path.filename().string();
  if (std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; })) return false;
  const std::filesystem::directory_iterator entries(path.parent_path() / ".", unreadable);
  return std::any_of(begin(entries), end(entries), [&](const std::filesystem::directory_entry& entry) {
    return is_decomposed(entry.path()) != is_decomposed(path);
  });
}

}  // namespace

std::string describe_failure(const std::filesystem::path& path, std::error_code code) {
  if (code != std::errc::no_such_file_or_directory || !may_have_lookalike(path)) return code.message();
  return code.message() + "; if it seems to be there, its accents are composed differently (NFC and NFD)";
}

Bytes read_file(const std::filesystem::path& path) {
  const File file = File::open(path);
  Bytes contents(file.size());
  file.read_at(0, contents);
  return contents;
}

void write_file(const std::filesystem::path& path, ByteView contents) {
  File::create(path).append(contents);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path support_folder() {
  return program_path().parent_path().parent_path() / "lib" / "lockstep";
}

}  // namespace lockstep
