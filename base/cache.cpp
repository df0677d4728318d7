#include "base/cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "base/file.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

fs::path folder_from(const char* variable, const fs::path& below) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != 0 ? value / below : fs::path();
}

fs::path private_folder(const fs::path& name) {
  fs::path folder = folder_from("LOCKSTEP_CACHE", name);
  if (folder.empty()) folder = folder_from("XDG_CACHE_HOME", "lockstep" / name);
  if (folder.empty()) folder = folder_from("HOME", ".cache/lockstep" / name);
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  ::mkdir(folder.c_str(), S_IRWXU);
  struct stat status {};
  const bool is_private = ::stat(folder.c_str(), &status) == 0 && status.st_uid == ::geteuid() &&
                          (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_private ? folder : fs::path();
}

/// An entry is its value and then this, which covers the key too: a renamed entry is a miss.
Hash seal(const Hash& key, ByteView value) {
  const Hash hash = hash128(value);
  return {hash.low ^ key.low, hash.high ^ key.high};
}

}  // namespace

Cache::Cache(const std::string& name) : folder_(private_folder(name)) {}

std::optional<Bytes> Cache::find(const Hash& key) const try {
  if (folder_.empty()) return std::nullopt;
  Bytes value = read_file(folder_ / to_string(key));
  if (value.size() < sizeof(Hash)) return std::nullopt;
  const auto stored = load<Hash>(&value[value.size() - sizeof(Hash)]);
  value.resize(value.size() - sizeof(Hash));
  if (stored != seal(key, value)) return std::nullopt;
  return value;
} catch (const Error&) {
  return std::nullopt;
}

void Cache::keep(const Hash& key, ByteView value) const {
  if (folder_.empty()) return;
  Bytes entry(value.begin(), value.end());
  entry.resize(value.size() + sizeof(Hash));
  store(&entry[value.size()], seal(key, value));
  const fs::path draft = folder_ / fmt::format("{}.{}", to_string(key), ::getpid());
  std::error_code ignored;
  try {
    write_file(draft, entry);
    fs::rename(draft, folder_ / to_string(key), ignored);
  } catch (const Error&) {
    fs::remove(draft, ignored);
  }
}

}  // namespace lockstep
