#pragma once

// `lockstep check --native`: compiles a folder's ports for a Radeon and holds them against a trace, with no
// device.

#include <deque>

#include "module/binary/code_object.h"
#include "replay/options.h"
#include "trace/reader.h"

namespace lockstep::tools {

struct CheckedKernel {
  enum class State : uint8_t {
    left,       ///< It has no port.
    ported,     ///< Its port fits, or is Python and has nothing to fit.
    unchecked,  ///< Whether its port fits is not known.
    failed,     ///< Its port does not compile or fit.
  };

  std::string name;  ///< Mangled.
  uint64_t launches = 0;
  State state = State::left;
  std::filesystem::path file;
  std::string problem;
  std::optional<module::CodeObject::Kernel> code;  ///< Of the port, if it compiled.
  uint64_t dynamic_shared_bytes = 0;               ///< The most that a launch gives the port.
};

const char* to_string(CheckedKernel::State state);

struct PortCheck {
  std::string target;
  uint64_t launches = 0;
  std::deque<CheckedKernel> kernels;  ///< In order of first launch.
  std::vector<std::string> failures;  ///< Files that do not compile, besides those of `kernels`.
  std::vector<std::string> shortfalls;
  std::vector<std::string> notes;

  compare::Verdict verdict() const;
};

/// Of the options it takes the native ones and `library`. Without a native_target, HIP's first device gives
/// it. Throws an Error where replay() would.
PortCheck check_ports(const trace::Reader& reader, replay::Options options);

}  // namespace lockstep::tools
