#include "base/lfs_pointer.h"

namespace lockstep {

bool is_lfs_pointer(const File& file) {
  constexpr std::string_view first_words = "version https://git-lfs.github.com/spec/";
  constexpr uint64_t size_limit = 1024;  // From Git LFS's specification.
  if (file.size() < first_words.size() || file.size() >= size_limit) return false;
  Bytes start(first_words.size());
  file.read_at(0, start);
  return as_text(start) == first_words;
}

}  // namespace lockstep
