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

/// False if it was known.
bool add(const fs::path& path) {
  const fs::path name = full_name(path);
  const std::lock_guard lock(inputs().mutex);
  if (const std::optional<FileId> id = file_id(name)) inputs().files[*id] = name;
  return inputs().names.insert(name).second;
}

}  // namespace

void note_input(const fs::path& path) {
  if (path.empty() || !add(path)) return;
  // A link in a folder leads to a file elsewhere that is read too. Ports lie at most two folders down.
  std::error_code unreadable;
  for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                              unreadable);
       entry != end(entry); entry.increment(unreadable)) {
    if (entry.depth() == 2) entry.disable_recursion_pending();
    if (entry->is_symlink(unreadable)) add(entry->path());
  }
}

bool is_input(const fs::path& path) {
  const std::optional<FileId> id = file_id(path);
  const fs::path name = full_name(path);
  const std::lock_guard lock(inputs().mutex);
  const auto known = id ? inputs().files.find(*id) : inputs().files.end();
  return (known != inputs().files.end() && file_id(known->second) == id) || inputs().names.contains(name);
}

bool is_in_input_folder(const fs::path& path) {
  for (fs::path folder = full_name(path).parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (is_input(folder)) return true;
  }
  return false;
}

}  // namespace lockstep
