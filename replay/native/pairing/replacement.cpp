#include "replay/native/pairing/replacement.h"

#include "base/error.h"
#include "base/file.h"
#include "base/lfs_pointer.h"
#include "base/text_file.h"

namespace lockstep::replay {

Replacement read_replacement(const std::filesystem::path& file) {
  if (is_lfs_pointer(File::open(file))) fail("{} is {}", file.string(), lfs_pointer_advice);
  if (file.extension() != ".ptx" && file.extension() != ".py") return {file, read_file(file)};
  const std::string text = read_text_file(file, limits::generated_file_bytes);
  return {file, Bytes(text.begin(), text.end())};
}

std::string does_not_load(const std::filesystem::path& file, std::string_view why) {
  return fmt::format("{} does not load: {}", file.string(), why);
}

}  // namespace lockstep::replay
