#include "base/cache.h"

#include "base/error.h"
#include "base/file.h"
#include "base/os/this_process.h"
#include "base/output/output_file.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

fs::path private_folder(const fs::path& name) {
  fs::path root = environment_variable("LOCKSTEP_CACHE");
  if (root.empty() && !user_cache_folder().empty()) root = user_cache_folder() / "lockstep";
  std::error_code ignored;
  fs::create_directories(root, ignored);
  return !root.empty() && create_private_folder(root / name) ? root / name : fs::path();
}

/// The checksum that follows the value in an entry. It covers the key too, so a renamed entry is a miss.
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

void Cache::keep(const Hash& key, ByteView value) const try {
  if (folder_.empty()) return;
  Bytes entry(value.begin(), value.end());
  entry.resize(value.size() + sizeof(Hash));
  store(&entry[value.size()], seal(key, value));
  write_output(folder_ / to_string(key), OutputKind::own(), entry);
} catch (const std::runtime_error&) {
  return;  // The next run computes the value again.
}

}  // namespace lockstep
