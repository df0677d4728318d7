#pragma once

#include "capture/interposer/graphs/stream_captures.h"
#include "capture/interposer/outbox.h"

namespace lockstep::capture {

/// The contexts that the program has used. Each is registered at its first use, not at its creation,
/// because the CUDA runtime creates its own through a private export table that no hook sees.
class Contexts {
 public:
  using Map = std::map<cuda::CUcontext, Context>;

  Contexts(const cuda::Driver& driver, Sender& sender, Outbox& outbox)
      : captures(driver), driver_(driver), sender_(sender), outbox_(outbox) {}

  /// The context in which work on `stream` runs; null if there is none. `call` is named if it is the first
  /// to use a device of a second architecture.
  Context* of(const char* call, cuda::CUstream stream = nullptr);
  /// Null unless the program has used it.
  Context* find(cuda::CUcontext handle);
  Context* find_primary(cuda::CUdevice device);
  bool is_primary_active(cuda::CUdevice device) const;
  void forget(const Context& context) { contexts_.erase(context.handle()); }

  /// The architecture of the first context used: 90 for sm_90.
  std::optional<uint32_t> architecture() const { return architecture_; }

  Map::iterator begin() { return contexts_.begin(); }
  Map::iterator end() { return contexts_.end(); }

  StreamCaptures captures;

 private:
  const cuda::Driver& driver_;
  Sender& sender_;
  Outbox& outbox_;
  Map contexts_;
  std::optional<uint32_t> architecture_;
};

}  // namespace lockstep::capture
