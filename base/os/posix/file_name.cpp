#include "base/os/file_name.h"

namespace lockstep {

namespace fs = std::filesystem;

std::error_code rename_file(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  return error;
}

std::error_code remove_file(const fs::path& path) {
  std::error_code error;
  fs::remove(path, error);
  return error;
}

fs::path comparable(const fs::path& path) {
  return path;
}

}  // namespace lockstep
