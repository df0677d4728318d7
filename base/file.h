#pragma once

#include <filesystem>

#include "base/bytes.h"
#include "base/os/file.h"
#include "base/os/removed_on_signal.h"

namespace lockstep {

/// The message of `code`. For a missing file it adds a hint if a name that looks the same exists, with its
/// accents in another Unicode form.
std::string describe_failure(const std::filesystem::path& path, std::error_code code);

Bytes read_file(const std::filesystem::path& path);
/// Not whole or nothing, and over anything: the product writes through base/output/output_file.h.
void write_file(const std::filesystem::path& path, ByteView contents);

/// A new folder under the system's temporary one, removed with all it holds on destruction or by a signal.
class TemporaryFolder {
 public:
  TemporaryFolder() = default;
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_ = create_temporary_folder();
  RemovedOnSignal clean_up_{path_};
};

/// The folder of Lockstep's own libraries: `../lib/lockstep` from the running program.
std::filesystem::path support_folder();

}  // namespace lockstep
