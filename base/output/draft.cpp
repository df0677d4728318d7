#include "base/output/draft.h"

#include <random>
#include <tuple>

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/file_name.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

fs::path name_beside(const fs::path& target) {
  constexpr size_t longest_stem = 200;  // A file's name ends at 255 bytes.
  const std::string name = target.filename().string();
  return target.parent_path() / fmt::format("{}.{:08x}.partial",
                                            name.size() > longest_stem ? "lockstep" : name,
                                            std::random_device()());
}

/// Renaming cannot cross file systems, or replace a file that is mounted by itself, as in a container.
void move_file(const fs::path& from, const fs::path& to) {
  std::error_code error = rename_file(from, to);
  if (error == std::errc::cross_device_link || error == std::errc::device_or_resource_busy) {
    if (fs::copy_file(from, to, fs::copy_options::overwrite_existing, error)) fs::remove(from, error);
  }
  if (error) fail("cannot write {}: {}", to.string(), error.message());
}

}  // namespace

void replace_file(const fs::path& target, const fs::path& successor) {
  prepare_to_succeed(successor, target);
  move_file(successor, target);
}

Draft::Draft(fs::path target) : target_(std::move(target)), path_(name_beside(target_)) {
  if (!fs::is_directory(fs::absolute(target_).parent_path()))
    fail("cannot create {}: there is no such folder", target_.string());
  create_successor(path_, target_);
}

Draft::~Draft() {
  if (!is_gone_) std::ignore = remove_file(path_);  // A draft that stays behind loses nothing.
}

void Draft::replace_target() {
  replace_file(target_, path_);
  is_gone_ = true;
}

bool Draft::move_if_free(const fs::path& to) const {
  // Unlike renaming, linking fails if another process has just taken the name.
  std::error_code error;
  fs::create_hard_link(path_, to, error);
  if (!error) {
    std::ignore = remove_file(path_);  // The destructor tries again.
    return true;
  }
  const fs::file_status there = fs::symlink_status(to);
  if (fs::exists(there) && !(fs::is_regular_file(there) && fs::is_empty(to))) return false;
  move_file(path_, to);
  return true;
}

}  // namespace lockstep
