#pragma once

#include "base/output/output_file.h"
#include "tools/explain/engines/isolation.h"

namespace lockstep::explainer {

/// The folder that `explain -o` names. A trace gets there only once a replay of it has failed.
class ReproducerFolder {
 public:
  /// Makes the folder, and removes an earlier reproducer. Throws an Error if other files are in the way.
  explicit ReproducerFolder(std::filesystem::path folder);

  /// Of the instruction alone.
  Reproducer write(const Miscompiled& miscompiled);
  /// Of the whole step. Nothing unless it is a mismatch under `options` by itself.
  std::optional<Reproducer> write(const trace::Reader& reader, uint64_t step, replay::Options options);

 private:
  std::filesystem::path folder_;
  std::optional<OutputFile> ptx_;
  std::optional<OutputFile> trace_;
};

}  // namespace lockstep::explainer
