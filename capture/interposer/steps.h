#pragma once

#include "capture/interposer/call.h"
#include "capture/interposer/memory/mappings.h"
#include "capture/interposer/memory/tensor_maps.h"
#include "capture/interposer/modules.h"

namespace lockstep::capture {

/// A launch, however the program worded it.
struct LaunchRequest {
  cuda::CUlaunchConfig config{};
  cuda::CUfunction function = nullptr;
  void** parameters = nullptr;
  void** extra = nullptr;
  bool cooperative = false;
};

/// The parts of the Recording that Steps works with.
struct StepsParts {
  const cuda::Driver& driver_;
  const Settings& settings_;
  Sender& sender_;
  Outbox& outbox_;
  Contexts& contexts_;
  Resources& resources_;
  Goldens& goldens_;
  Modules& modules_;
  Pinned& pinned_;
  Mappings& mappings_;
  const TensorMaps& tensor_maps_;
};

/// Forwards the calls that are steps, numbers them, and records those that the filters select. A step that
/// cannot be described is recorded as an UnmodelledCall.
class Steps : StepsParts {
 public:
  explicit Steps(const StepsParts& parts) : StepsParts(parts) {}

  void launch(Call& call, const LaunchRequest& request);
  /// No stream means a synchronous call, which returns once the host's memory is no longer needed.
  void copy(Call& call, cuda::CUDA_MEMCPY3D request, std::optional<cuda::CUstream> stream);
  void fill(Call& call, const cuda::CUDA_MEMSET_NODE_PARAMS& request, cuda::CUstream stream);
  /// Without a stream, its work may be on any.
  void unmodelled(Call& call, const std::string& reason = "what it does is not modelled",
                  std::optional<cuda::CUstream> stream = {});

  /// The program has queued a host function, which may change its memory behind a copy. Needs no lock.
  void expect_host_functions() { has_host_functions_ = true; }
  bool has_host_functions() const { return has_host_functions_; }

  bool is_past_last_frame() const { return frame_ > settings_.frames.last; }
  std::string describe_fault(cuda::CUresult result) const;

 private:
  struct Plan {
    Context* context = nullptr;
    std::optional<cuda::CUstream> stream;       ///< Nothing if its work may be on any.
    std::optional<trace::Operation> operation;  ///< Nothing if the call touches no device memory.
    const Function* function = nullptr;
    cuda::HostBox host;  ///< The host's end of a copy.
    ByteView uploaded;   ///< To be searched for pointers, once the driver has accepted it.
    bool is_asynchronous = false;
    bool is_pinned = false;
    bool touches_exposed = false;

    std::span<const trace::ResourceId> variables() const {
      if (function == nullptr) return {};
      return function->code->instances.at(context).variables;
    }
  };

  /// `describe(plan)` fills in the plan, or throws an Error.
  template <class Describe>
  void run(Call& call, std::optional<cuda::CUstream> stream, const Describe& describe);
  /// Ends the frame, unless it is empty, if NVTX has marked its end since the last step.
  void follow_nvtx(const Call& call);
  void record(Call& call, Plan& plan);
  /// Posts the step, with the host's data if it is a copy.
  void post(const trace::Step& step, const Plan& plan);
  /// Whether the operation may read or write memory that the host or another API can reach too.
  bool touches_exposed(const trace::Operation& operation) const;
  /// The host can read exposed memory without any call. So the `readbacks` level records a readback of all of
  /// it after `step`.
  void post_exposed_readbacks(trace::Step step);
  /// Throws Unsupported if `address` is not the host's.
  bool is_pinned(const void* address) const;

  uint64_t last_step_ = 0;
  uint64_t frame_ = 1;
  /// The frame has met its end. Readbacks still join it, and any other step starts the next.
  bool is_frame_ending_ = false;
  uint64_t nvtx_matches_ = 0;
  std::atomic<bool> has_host_functions_ = false;
  std::string last_kernel_;
  /// Whether a fault can only be that of the last step, a launch.
  bool is_waiting_for_launch_ = false;
};

}  // namespace lockstep::capture
