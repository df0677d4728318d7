#include "base/partial_file.h"

#include <random>

#include "base/error.h"

namespace lockstep {

namespace fs = std::filesystem;

PartialFile::PartialFile(fs::path output)
    : output_(std::move(output)),
      path_(fmt::format("{}.{:08x}.partial", output_.string(), std::random_device()())) {
  if (fs::exists(output_) && !fs::is_regular_file(output_))
    fail("{} is not a regular file", output_.string());
  if (!fs::is_directory(fs::absolute(output_).parent_path()))
    fail("cannot create {}: there is no such folder", output_.string());
}

PartialFile::~PartialFile() {
  std::error_code ignored;
  fs::remove(path_, ignored);
}

void PartialFile::publish() const {
  fs::rename(path_, output_);
}

void refuse_to_overwrite(const fs::path& input, const fs::path& output, const char* what) {
  std::error_code missing;
  if (fs::equivalent(input, output, missing)) fail("writing to {} would destroy {}", output.string(), what);
}

}  // namespace lockstep
