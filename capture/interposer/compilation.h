#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/hash.h"
#include "capture/interposer/outbox.h"

namespace lockstep::capture {

/// The options that a program gives to the driver's compiler, as far as they change the code it makes.
struct JitOptions {
  JitOptions() = default;
  JitOptions(unsigned count, const cuda::CUjit_option* ids, void* const* given);

  std::vector<cuda::CUjit_option> options;
  std::vector<void*> values;
  bool binds_addresses = false;  ///< Symbols are resolved to addresses of the program's choice.
};

/// Code that the driver compiles or links for the program. The trace keeps the machine code that ran and,
/// for other engines, the PTX that it came from.
class Compilation {
 public:
  explicit Compilation(Outbox& outbox) : outbox_(outbox) {}

  /// Call after each call that takes options: those that a trace cannot hold become a blind spot.
  void check(const char* call, const JitOptions& options);

  void begin_link(cuda::CUlinkState link) { links_[link] = {}; }
  void add_input(cuda::CUlinkState link, cuda::CUjitInputType type, ByteView input);
  void complete_link(cuda::CUlinkState link, ByteView output);
  void end_link(cuda::CUlinkState link) { links_.erase(link); }

  /// What the trace should hold in place of `image`, which `context` has loaded; empty for `image` itself.
  Bytes replacement(const char* call, const Context& context, ByteView image, JitOptions options);

 private:
  struct Link {
    std::vector<std::string> ptx;
    bool has_other_inputs = false;
  };

  Outbox& outbox_;
  std::map<cuda::CUlinkState, Link> links_;
  /// The PTX of each finished link, by the hash of its cubin.
  std::unordered_map<Hash, std::string> ptx_;
};

}  // namespace lockstep::capture
