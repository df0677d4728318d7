#include "capture/interposer/steps.h"

#include <algorithm>

#include "base/names.h"
#include "capture/interposer/nvtx.h"
#include "cuda/launch.h"

namespace lockstep::capture {
namespace {

using namespace cuda;

void apply_attribute(const CUlaunchAttribute& attribute, trace::Launch& launch) {
  switch (attribute.id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: launch.cooperative = attribute.value.cooperative != 0; break;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION: {
      const trace::Dim3 size{attribute.value.clusterDim.x, attribute.value.clusterDim.y,
                             attribute.value.clusterDim.z};
      if (size.count() != 0) launch.cluster = size;
      break;
    }
    // These change when or how fast a kernel runs, not what it computes.
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING: break;
    default: fail<Unsupported>("launch attribute {} is not modelled", static_cast<unsigned>(attribute.id));
  }
}

BlobId send_box(Sender& sender, const HostBox& box, const trace::Extent& extent) {
  if (box.is_packed(extent)) return sender.send_blob({box.start, extent.bytes()});
  Bytes packed(extent.bytes());
  pack(box, extent, packed);
  return sender.send_blob(packed);
}

/// Has the recorder watch over a step, for the hangs that the interposer cannot get out of.
class Watch {
 public:
  explicit Watch(Channel& channel) : channel_(channel) { resume(); }
  Watch(const Watch&) = delete;
  ~Watch() { pause(); }

  void pause() { channel_.watched_step.store(0, std::memory_order_relaxed); }
  void resume() { channel_.watched_step.store(++last_, std::memory_order_relaxed); }

 private:
  static inline uint64_t last_ = 0;
  Channel& channel_;
};

}  // namespace

template <class Describe>
void Steps::run(Call& call, std::optional<CUstream> stream, const Describe& describe) {
  if (stream && contexts_.captures.holds(*stream)) return;
  follow_nvtx(call);
  Plan plan{.context = contexts_.of(call.symbol(), stream.value_or(nullptr)), .stream = stream};
  if (plan.context == nullptr) {
    if (call.succeeds()) outbox_.blind_spot(call.symbol(), "it ran with no current context");
    return;
  }
  // The null stream's context is the current one, and the driver need not be asked twice.
  std::optional<ContextScope> scope;
  if (stream.value_or(nullptr) != nullptr) scope.emplace(*plan.context);
  mappings_.attach(*plan.context);
  std::string obstacle;
  try {
    describe(plan);
    if (!plan.operation) return;
  } catch (const Error& error) {
    obstacle = error.what();
    plan.operation = trace::UnmodelledCall{call.symbol()};
    plan.host = {};
  }

  const bool is_wanted =
      plan.function != nullptr ? plan.function->is_wanted : settings_.kernels.takes_other_steps();
  const auto* copy = std::get_if<trace::Copy>(&*plan.operation);
  const bool starts_frame = is_frame_ending_ && (copy == nullptr || !copy->to.on_host());
  const bool is_selected = is_wanted && settings_.frames.contains(frame_ + (starts_frame ? 1 : 0));
  Channel& channel = sender_.channel();
  Watch watch(channel);
  if (is_selected) goldens_.before_step(call.symbol());
  plan.touches_exposed = is_selected && goldens_.watches_exposed() && touches_exposed(*plan.operation);
  if (plan.touches_exposed) goldens_.post_inputs(call.symbol(), *plan.context, plan.stream);
  if (is_selected) {
    if (settings_.sweep == trace::Sweep::reachable)
      goldens_.plan_sweep(call.symbol(), *plan.context, plan.stream, *plan.operation, plan.variables());
  } else {
    // What is left out becomes an input, which would hide an earlier step's stray write.
    goldens_.sweep_rest(call.symbol());
  }
  channel.shares_memory.store(plan.touches_exposed, std::memory_order_relaxed);
  if (plan.function != nullptr && last_kernel_ != plan.function->name) {
    last_kernel_ = plan.function->name;
    channel.last_kernel[last_kernel_.copy(channel.last_kernel, sizeof channel.last_kernel - 1)] = '\0';
  }
  // A copy may wait for as long as it would without the recorder.
  if (plan.function == nullptr) watch.pause();
  if (!call.succeeds()) return;
  watch.resume();

  ++last_step_;
  if (starts_frame) {
    ++frame_;
    is_frame_ending_ = false;
  }
  pinned_.expose_targets(call.symbol(), plan.uploaded);
  if (!obstacle.empty())
    outbox_.warn(fmt::format("{}: {}; such steps cannot be checked", call.symbol(), obstacle));
  if (plan.function != nullptr && is_wanted && !channel.kernel_matched) channel.kernel_matched = true;
  if (is_selected) {
    record(call, plan);
    goldens_.end_step(call.symbol(), plan.function != nullptr && plan.function->ends_frame);
  } else {
    goldens_.skip_step();
  }
  if (plan.function != nullptr && plan.function->ends_frame) {
    channel.frame_end_matched = true;
    is_frame_ending_ = true;
  }
}

void Steps::follow_nvtx(const Call& call) {
  const uint64_t matches = nvtx::matches();
  if (std::exchange(nvtx_matches_, matches) == matches || last_step_ == 0) return;
  goldens_.sweep_rest(call.symbol());
  is_frame_ending_ = true;
}

void Steps::record(Call& call, Plan& plan) {
  trace::Step step{.number = last_step_,
                   .frame = frame_,
                   .ends_frame = plan.function != nullptr && plan.function->ends_frame,
                   .call = call.number(),
                   .device = static_cast<uint32_t>(plan.context->device()),
                   .context = reinterpret_cast<uintptr_t>(plan.context->handle()),
                   .stream = reinterpret_cast<uintptr_t>(plan.stream.value_or(nullptr)),
                   .operation = std::move(*plan.operation),
                   .label = nvtx::label()};
  if (auto* launch = std::get_if<trace::Launch>(&step.operation)) {
    launch->kernel = modules_.kernel_id(*plan.context, *plan.function);
  }
  is_waiting_for_launch_ = plan.function != nullptr;
  if (goldens_.sweeps_steps())
    step.changes = goldens_.after_step(call.symbol(), step.number, *plan.context, plan.stream);
  if (plan.touches_exposed) {
    const std::vector<trace::PageChange> changes =
        goldens_.sweep_exposed(call.symbol(), *plan.context, plan.stream);
    if (goldens_.sweeps_steps()) step.changes.insert(step.changes.end(), changes.begin(), changes.end());
    std::ranges::stable_sort(step.changes, {}, &trace::PageChange::resource);
  }
  is_waiting_for_launch_ = false;
  const bool needs_readbacks = plan.touches_exposed && !goldens_.sweeps_steps();
  post(step, plan);
  if (needs_readbacks) post_exposed_readbacks(std::move(step));
}

void Steps::post_exposed_readbacks(trace::Step step) {
  if (!goldens_.watches_exposed()) return;
  step.ends_frame = false;
  for (const trace::ResourceId id : resources_.exposed()) {
    const LiveResource& resource = resources_.at(id);
    const trace::ArrayShape& shape = resource.memory.shape;
    const trace::Extent extent = resource.memory.array == nullptr
                                     ? trace::Extent{resource.memory.size}
                                     : trace::Extent{shape.row_bytes(), shape.rows(), shape.slices()};
    step.number = ++last_step_;
    step.operation = trace::Copy{.from = {id, 0, extent.width, extent.width * extent.height},
                                 .extent = extent,
                                 .host_data = {resource.memory.size, resource.pages}};
    outbox_.post(step);
  }
}

bool Steps::touches_exposed(const trace::Operation& operation) const {
  const auto is_exposed = [&](const trace::Place& place) {
    return resources_.exposed().contains(place.resource);
  };
  if (const auto* copy = std::get_if<trace::Copy>(&operation))
    return is_exposed(copy->from) || is_exposed(copy->to);
  const auto* fill = std::get_if<trace::Fill>(&operation);
  return fill == nullptr || is_exposed(fill->to);
}

void Steps::post(const trace::Step& step, const Plan& plan) {
  if (plan.host.start == nullptr) return outbox_.post_step(step);

  const auto& copy = std::get<trace::Copy>(step.operation);
  // The driver has taken pageable memory at once, and a host function may have changed it since.
  const bool may_be_stale = has_host_functions_ && !plan.is_pinned && copy.from.on_host();
  if (plan.is_asynchronous && (!goldens_.sweeps_steps() || may_be_stale)) {
    // Pinned memory is read or written when the stream gets there, and may hold something else before and
    // after. The device's end holds the same bytes just behind the copy.
    if (plan.is_pinned || may_be_stale) {
      const trace::Place& place = copy.to.on_host() ? copy.from : copy.to;
      Staging staging =
          plan.context->stage(resources_.at(place.resource).memory, place, copy.extent, *plan.stream);
      return outbox_.post_staged(step, *plan.context, std::move(staging), copy.extent.bytes());
    }
    // NVIDIA's driver has waited already for a readback into pageable memory, but does not promise to.
    if (copy.to.on_host()) LOCKSTEP_CU(driver_, cuStreamSynchronize, *plan.stream);
  }
  const BlobId data = send_box(sender_, plan.host, copy.extent);
  outbox_.post_step(step, data);
}

void Steps::launch(Call& call, const LaunchRequest& request) {
  const CUlaunchConfig& config = request.config;
  run(call, call.resolve(config.hStream), [&](Plan& plan) {
    plan.function = &modules_.prepare(call.symbol(), *plan.context, request.function);
    trace::Launch launch{
        .grid = {config.gridDimX, config.gridDimY, config.gridDimZ},
        .block = {config.blockDimX, config.blockDimY, config.blockDimZ},
        .shared_bytes = config.sharedMemBytes,
        .parameters = parameter_block(*plan.function->parameters, request.parameters, request.extra),
        .cooperative = request.cooperative,
        .attributes = Modules::attributes(*plan.context, *plan.function),
        .limits = plan.context->limits};
    launch.tensor_maps = tensor_maps_.find_in(launch.parameters);
    pinned_.expose_targets(call.symbol(), launch.parameters);
    for (unsigned i = 0; config.attrs != nullptr && i < config.numAttrs; ++i)
      apply_attribute(config.attrs[i], launch);
    plan.operation = std::move(launch);
  });
}

bool Steps::is_pinned(const void* address) const {
  const auto number = reinterpret_cast<CUdeviceptr>(address);
  if (pinned_.holds(number)) return true;
  // The driver knows nothing of pageable memory.
  CUmemorytype type{};
  if (attempt(driver_.cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, number) !=
      CUDA_SUCCESS) {
    return false;
  }
  if (type != CU_MEMORYTYPE_HOST) fail<Unsupported>("it copies device memory that the recorder cannot see");
  return true;
}

void Steps::copy(Call& call, CUDA_MEMCPY3D request, std::optional<CUstream> stream) {
  run(call, call.resolve(stream.value_or(nullptr)), [&](Plan& plan) {
    // Pinned memory may be named as device memory, and managed memory as the host's, at the same address.
    const auto unify = [&](CUmemorytype& type, const void* host, CUdeviceptr& device) {
      const auto address = reinterpret_cast<CUdeviceptr>(host);
      if (type == CU_MEMORYTYPE_DEVICE && pinned_.holds(device)) type = CU_MEMORYTYPE_UNIFIED;
      if (type != CU_MEMORYTYPE_HOST || !pinned_.find(address)) return;
      type = CU_MEMORYTYPE_UNIFIED;
      device = address;
    };
    unify(request.srcMemoryType, request.srcHost, request.srcDevice);
    unify(request.dstMemoryType, request.dstHost, request.dstDevice);

    const Transfer transfer = to_transfer(request, pinned_);
    if (transfer.copy.extent.bytes() == 0) return;
    plan.is_asynchronous = stream.has_value();
    for (const HostBox& end : {transfer.host_from, transfer.host_to}) {
      if (end.start == nullptr) continue;
      plan.host = end;
      plan.is_pinned = is_pinned(end.start);
    }
    const trace::Copy& box = transfer.copy;
    if (box.from.on_host() && box.to.on_host()) return;
    plan.operation = box;
    // Most tables of pointers are small, and searching large uploads would slow the level that must be fast.
    const bool is_searched = goldens_.sweeps_steps() || box.extent.bytes() <= trace::page_size;
    if (box.from.on_host() && is_searched && plan.host.is_packed(box.extent)) {
      plan.uploaded = {plan.host.start, box.extent.bytes()};
    }
  });
}

void Steps::fill(Call& call, const CUDA_MEMSET_NODE_PARAMS& request, CUstream stream) {
  run(call, call.resolve(stream), [&](Plan& plan) {
    if (pinned_.holds(request.dst)) return;
    const trace::Fill fill = to_fill(request, resources_);
    if (fill.extent.bytes() != 0) plan.operation = fill;
  });
}

void Steps::unmodelled(Call& call, const std::string& reason, std::optional<CUstream> stream) {
  if (!stream && contexts_.captures.any() && call.succeeds())
    return outbox_.blind_spot(call.symbol(), reason + ", and a stream is being captured");
  run(call, stream, [&](Plan&) { fail<Unsupported>("{}", reason); });
}

std::string Steps::describe_fault(CUresult result) const {
  const std::string error = describe(driver_, result);
  if (is_waiting_for_launch_) {
    return fmt::format("kernel {} faulted in step {}: {}", demangle(last_kernel_), last_step_, error);
  }
  if (last_kernel_.empty()) return fmt::format("the device faulted: {}", error);
  return fmt::format("kernel {}, or one before it, faulted: {}", demangle(last_kernel_), error);
}

}  // namespace lockstep::capture
