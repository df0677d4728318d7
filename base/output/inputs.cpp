#include "base/output/inputs.h"

#include <map>
#include <mutex>
#include <set>

#include "base/os/file.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

struct Inputs {
  std::mutex mutex;
  std::set<fs::path> names;
  /// One name of each file that existed. An id alone could have passed to another file since.
  std::map<FileId, fs::path> files;
};

Inputs& inputs() {
  static Inputs all;
  return all;
}

fs::path full_name(const fs::path& path) {
  std::error_code unreadable;
  const fs::path name = fs::weakly_canonical(fs::absolute(path), unreadable);
  return unreadable ? fs::absolute(path) : name;
}

}  // namespace

void note_input(const fs::path& path) {
  if (path.empty()) return;
  const fs::path name = full_name(path);
  const std::lock_guard lock(inputs().mutex);
  inputs().names.insert(name);
  if (const std::optional<FileId> id = file_id(name)) inputs().files[*id] = name;
}

bool is_input(const fs::path& path) {
  const std::optional<FileId> id = file_id(path);
  const std::lock_guard lock(inputs().mutex);
  const auto known = id ? inputs().files.find(*id) : inputs().files.end();
  return (known != inputs().files.end() && file_id(known->second) == id) ||
         inputs().names.contains(full_name(path));
}

bool is_in_input_folder(const fs::path& path) {
  // A port may be a link that lies in the folder, or be named by one that does not.
  for (fs::path folder : {full_name(path).parent_path(), full_name(fs::absolute(path).parent_path())}) {
    for (; folder.has_relative_path(); folder = folder.parent_path()) {
      if (is_input(folder)) return true;
    }
  }
  return false;
}

}  // namespace lockstep
