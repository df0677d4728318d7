#include "report/folder.h"

#include <algorithm>

#include "base/error.h"
#include "base/output/output_file.h"
#include "base/parse.h"

namespace lockstep::report {
namespace {

namespace fs = std::filesystem;

constexpr const char* list_name = "lockstep-report.txt";
constexpr std::string_view list_heading =
    "# The files of this Lockstep report. The next report removes them.\n";
constexpr std::string_view subfolder = "page";

bool is_there(const fs::path& path) {
  std::error_code missing;
  return fs::exists(fs::symlink_status(path, missing));
}

/// A report may come from a stranger, so its list is only believed where a report could have written.
bool is_own_name(std::string_view name, const fs::path& folder) {
  const std::string prefix = std::string(subfolder) + '/';
  if (name.starts_with(prefix) && !fs::is_symlink(folder / subfolder)) {
    return name.find_first_of("/\\", prefix.size()) == std::string_view::npos &&
           (name.ends_with(".js") || name.ends_with(".css"));
  }
  return name == page_name ||
         (name.starts_with("step-") && name.find_first_of("/\\") == std::string_view::npos);
}

}  // namespace

std::vector<fs::path> report_files(const fs::path& folder) {
  std::error_code missing;
  if (!fs::is_regular_file(fs::symlink_status(folder / list_name, missing))) return {};
  const Bytes list = read_file(folder / list_name);
  if (!as_text(list).starts_with(list_heading)) return {};
  std::vector<fs::path> files;
  for (const std::string& name : split(as_text(list), '\n')) {
    if (name.find('\0') == std::string::npos && is_own_name(name, folder)) files.push_back(folder / name);
  }
  // The page goes first and the list last, so a removal that is cut short leaves no verdict and no orphan.
  std::ranges::reverse(files);
  files.push_back(folder / list_name);
  return files;
}

void remove_report_file(const fs::path& file) {
  std::error_code error;
  if (fs::is_regular_file(fs::symlink_status(file, error))) remove_output(file);
}

Folder::Folder(fs::path path) : path_(std::move(path)) {
  for (const fs::path& file : report_files(path_)) remove_report_file(file);
  refuse_if_taken(page_name);
  refuse_if_taken(list_name);
  if (fs::is_symlink(path_ / subfolder))
    fail("{} is not from a Lockstep report; choose another folder for --report",
         (path_ / subfolder).string());
  std::error_code error;
  fs::create_directories(path_ / subfolder, error);
  if (error) fail("cannot create {}: {}", (path_ / subfolder).string(), error.message());
  write_output(path_ / list_name, OutputKind::own(), as_bytes(list_heading));
  list_.emplace(File::open_to_append(path_ / list_name));
}

Folder::Folder(fs::path path, Resuming)
    : path_(std::move(path)), list_(File::open_to_append(path_ / list_name)) {}

void Folder::refuse_if_taken(const std::string& name) const {
  if (is_there(path_ / name) && !are_outputs_forced())
    fail("{} is not from a Lockstep report; choose another folder for --report, or give --force",
         (path_ / name).string());
}

void Folder::write(const std::string& name, ByteView contents) {
  refuse_if_taken(name);
  OutputFile file(path_ / name, {.follows_links = false, .tries_folder = false});
  {
    const std::lock_guard lock(mutex_);
    list_->append(as_bytes(name + '\n'));
  }
  file.write(contents);
  bytes_written_ += contents.size();
}

}  // namespace lockstep::report
