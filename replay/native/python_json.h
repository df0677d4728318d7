#pragma once

// A trace's contents as JSON for the Python package, which makes objects of it. Both `import lockstep` and
// Python kernels are told the same. It is no public format.

#include <optional>
#include <string>

#include "replay/memory/boxes.h"
#include "trace/metadata.h"

namespace lockstep::replay {

/// "null" for nothing.
std::string to_python(const std::optional<Pointee>& pointee);
std::string to_python(const trace::Call& call);
/// `state` is the one that the launch or step follows.
std::string to_python(const trace::Launch& launch, const trace::State& state);
std::string to_python(const trace::Step& step, const trace::State& state);

}  // namespace lockstep::replay
