#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/hash.h"
#include "capture/interposer/outbox.h"

namespace lockstep::capture {

/// Of the options that a program gives to the driver's compiler, those that change the code it makes.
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

  /// After each call that takes options.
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
  /// By the hash of the cubin that was linked from it.
  std::unordered_map<Hash, std::string> ptx_;
};

}  // namespace lockstep::capture
