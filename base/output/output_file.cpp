#include "base/output/output_file.h"

#include <atomic>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/os/file_name.h"
#include "base/output/draft.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

std::atomic<bool> forced = false;

/// The targets of the OutputFiles that exist.
class Claims {
 public:
  bool add(const fs::path& target) {
    const std::lock_guard lock(mutex_);
    return targets_.insert(comparable(target)).second;
  }

  void drop(const fs::path& target) {
    const std::lock_guard lock(mutex_);
    targets_.erase(comparable(target));
  }

 private:
  std::mutex mutex_;
  std::set<fs::path> targets_;
};

Claims& claims() {
  static Claims all;
  return all;
}

/// One name for all spellings of a file that need not exist. The last part is left as it is.
fs::path in_real_folder(const fs::path& path) {
  std::error_code missing;
  const fs::path folder = fs::canonical(fs::absolute(path).parent_path(), missing);
  return missing ? fs::absolute(path) : folder / path.filename();
}

/// Stops at the name of a descriptor, since the file behind that is not ours to replace.
fs::path follow_links(const fs::path& path) {
  constexpr int most_links = 40;
  fs::path end = path;
  std::error_code missing;
  for (int links = 0; !names_descriptor(end) && fs::is_symlink(end, missing); ++links) {
    if (links == most_links) fail("cannot create {}: its symbolic links form a loop", path.string());
    end = end.parent_path() / fs::read_symlink(end);
  }
  return end;
}

bool is_recognised(const fs::path& path, const OutputKind& kind) {
  try {
    return kind.recognises && kind.recognises(path);
  } catch (const Error&) {
    return false;
  }
}

/// Windows gives a link to any file the size 0, so that is confirmed by opening it.
bool is_empty_file(const fs::path& path) try {
  std::error_code missing;
  return fs::is_empty(path, missing) && File::open(path).size() == 0;
} catch (const Error&) {
  return false;
}

[[noreturn]] void refuse_input(const fs::path& path) {
  fail("writing to {} would destroy an input", path.string());
}

}  // namespace

OutputKind OutputKind::own() {
  return {.recognises = [](const fs::path&) { return true; }, .follows_links = false};
}

OutputFile::OutputFile(fs::path path, OutputKind kind) : path_(std::move(path)), kind_(std::move(kind)) {
  if (path_ == "-") return;
  const fs::path end = kind_.follows_links ? follow_links(path_) : path_;
  std::error_code missing;
  if (names_descriptor(end) || (kind_.follows_links && fs::is_other(end, missing))) {
    if (fs::is_regular_file(end, missing) && is_input(end)) refuse_input(path_);
    if (!can_write(end)) fail("cannot write {}: it is not open to writing", path_.string());
    return;
  }
  target_ = in_real_folder(end);
  check();
  // Nothing else tells for sure that the folder takes a file.
  if (kind_.tries_folder) static_cast<void>(Draft(target_));
  if (!claims().add(target_)) fail("two outputs would both write to {}", path_.string());
}

OutputFile::~OutputFile() {
  claims().drop(target_);
}

void OutputFile::check() const {
  std::error_code missing;
  const fs::file_status status = fs::symlink_status(target_, missing);
  if (!kind_.is_update && is_input(target_)) refuse_input(path_);
  if (!fs::exists(status) || fs::is_symlink(status)) return;
  if (!fs::is_regular_file(status)) fail("{} is not a regular file", path_.string());
  if (!forced && !can_write(target_)) fail("{} is read-only", path_.string());
  if (kind_.is_update || is_empty_file(target_)) return;
  const bool is_of_kind = is_recognised(target_, kind_);
  if (!is_of_kind && is_in_input_folder(path_)) refuse_input(path_);
  if (forced) return;
  if (kind_.is_edited) fail("{} exists; --force replaces it", path_.string());
  if (!is_of_kind) fail("{} exists, and is not {}; --force replaces it", path_.string(), kind_.name);
}

void OutputFile::write(ByteView contents) {
  if (is_stream()) return File::open_to_append(follow_links(path_)).append(contents);
  draft_.reset();
  try {
    // The draft is new and empty. Truncating it would make ext4 write it out as it is closed.
    File::open_to_append(draft()).append(contents);
  } catch (const Error& error) {
    // The user does not know the draft's name.
    std::string message = error.what();
    if (const size_t at = draft_ ? message.find(draft_->path().string()) : std::string::npos;
        at != std::string::npos)
      message.replace(at, draft_->path().string().size(), path_.string());
    throw Error(message);
  }
  publish();
}

void OutputFile::take(const fs::path& file) {
  draft();  // It refuses a stream.
  replace_file(target_, file);
  draft_.reset();
}

const fs::path& OutputFile::draft() {
  if (is_stream()) fail("{} is not a regular file", path_.string());
  if (!draft_) draft_ = std::make_unique<Draft>(target_);
  return draft_->path();
}

void OutputFile::publish() {
  check();  // The work may have taken long, and found more inputs.
  draft();
  draft_->replace_target();
  draft_.reset();
}

void write_output(const fs::path& path, const OutputKind& kind, ByteView contents) {
  OutputFile(path, kind).write(contents);
}

void remove_output(const fs::path& path) {
  if (is_input(path)) refuse_input(path);
  if (const std::error_code error = remove_file(path))
    fail("cannot remove {}: {}", path.string(), error.message());
}

void force_outputs() {
  forced = true;
}

bool are_outputs_forced() {
  return forced;
}

bool file_starts_with(const fs::path& path, std::string_view opening) {
  const File file = File::open(path);
  if (file.size() < opening.size()) return false;
  Bytes start(opening.size());
  file.read_at(0, start);
  return as_text(start) == opening;
}

bool file_holds(const fs::path& path, ByteView contents) {
  return File::open(path).size() == contents.size() && file_starts_with(path, as_text(contents));
}

}  // namespace lockstep
