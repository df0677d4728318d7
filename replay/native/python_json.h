#pragma once

// A trace's contents as JSON for the Python package, which makes objects of it. Both `import lockstep` and
// Python kernels are told the same. It is no public format.

#include <optional>
#include <string>

#include "image/layout.h"
#include "trace/metadata.h"
#include "trace/state.h"

namespace lockstep::replay {

/// What an address or a handle names.
struct Pointee {
  const trace::Resource* resource = nullptr;
  uint64_t offset = 0;
  std::optional<image::Layout> layout;  ///< That of an array, or of a texture over a buffer.
};

Pointee start_of(const trace::Resource& resource);
/// `word` is as it was recorded. Nothing if it names nothing that is live.
std::optional<Pointee> locate(uint64_t word, const trace::State& state);

/// "null" for nothing.
std::string to_python(const std::optional<Pointee>& pointee);
std::string to_python(const trace::Call& call);
/// `state` is the one that the launch or step follows.
std::string to_python(const trace::Launch& launch, const trace::State& state);
std::string to_python(const trace::Step& step, const trace::State& state);

}  // namespace lockstep::replay
