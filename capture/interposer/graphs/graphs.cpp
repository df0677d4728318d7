#include "capture/interposer/graphs/graphs.h"

#include <algorithm>
#include <set>

#include "base/overloaded.h"
#include "capture/interposer/memory/transfers.h"

namespace lockstep::capture {
namespace {

using namespace cuda;

bool is_device_updatable(const GraphNode* node) {
  const auto* kernel = std::get_if<KernelNode>(&node->work);
  return kernel != nullptr && std::ranges::any_of(kernel->attributes, [](const CUlaunchAttribute& attribute) {
           return attribute.id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE;
         });
}

std::set<CUdeviceptr> allocations_of(Graph& graph) {
  std::set<CUdeviceptr> addresses;
  for (const GraphNode* node : graph.schedule()) {
    if (const auto* allocation = std::get_if<AllocationNode>(&node->work))
      addresses.insert(allocation->address);
  }
  return addresses;
}

std::string describe(const OpaqueNode& node) {
  switch (node.type) {
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: return "a conditional node";
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP: return "a node of stream memory operations";
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT: return "an external semaphore node";
    default: return fmt::format("a node of type {}", static_cast<unsigned>(node.type));
  }
}

}  // namespace

/// One launch of a graph that is taken apart.
class Graphs::Launch {
 public:
  Launch(Recording& recording, Call& call, Executable& executable, Context& context, CUstream stream)
      : recording_(recording),
        driver_(recording.driver),
        call_(call),
        executable_(executable),
        context_(context),
        stream_(stream),
        nodes_(executable.graph.schedule()) {}

  /// Does all that may still leave the launch to the driver, which is what an Error asks for.
  void prepare() {
    for (GraphNode* node : nodes_) {
      if (auto* kernel = std::get_if<KernelNode>(&node->work)) prepare(*kernel);
    }
    check_memory_nodes();
    if (executable_.context != nullptr && executable_.context != context_.handle())
      fail<Unsupported>("the graph was launched in another context before");
    if (executable_.finished == nullptr) {
      LOCKSTEP_CU(driver_, cuEventCreate, &executable_.finished, CU_EVENT_DISABLE_TIMING);
      executable_.context = context_.handle();
    } else {
      LOCKSTEP_CU(driver_, cuStreamWaitEvent, stream_, executable_.finished, 0);
    }
  }

  void run() {
    std::vector<Call::Part> parts;
    parts.reserve(nodes_.size() + 1);
    for (GraphNode* node : nodes_) {
      parts.push_back({[this, node] { return issue(driver_, node->work, stream_); },
                       [this, node] { record(node->work); }});
    }
    parts.push_back({[this] { return attempt(driver_.cuEventRecord, executable_.finished, stream_); }});
    call_.in_parts(parts);
  }

 private:
  void prepare(KernelNode& kernel) {
    if (kernel.described.ctx != nullptr && kernel.described.ctx != context_.handle())
      fail<Unsupported>("the graph has a kernel of another context");
    Modules& modules = recording_.modules;
    if (!modules.knows(kernel.function) && kernel.described.func != nullptr)
      kernel.function = kernel.described.func;
    modules.allow_shared_bytes(context_, kernel.function, kernel.described.sharedMemBytes);
  }

  /// A launch that allocates what is allocated, or frees what is not, is for the driver to refuse.
  void check_memory_nodes() const {
    const GraphMemory& memory = recording_.graph_memory;
    std::set<CUdeviceptr> seen;
    for (const GraphNode* node : nodes_) {
      if (const auto* allocation = std::get_if<AllocationNode>(&node->work)) {
        if (!memory.substitute_for(*allocation))
          fail("the graph allocates on another device, or there is no room");
        if (seen.insert(allocation->address).second && memory.is_allocated(allocation->address) &&
            !executable_.frees_on_launch) {
          fail("the graph's memory is still allocated");
        }
      } else if (const auto* free = std::get_if<FreeNode>(&node->work)) {
        if (seen.insert(free->address).second && !memory.is_allocated(free->address))
          fail("the graph frees memory that the recorder did not allocate");
      }
    }
  }

  void record(NodeWork& work) {
    Steps& steps = recording_.steps;
    std::visit(
        Overloaded{
            [&](KernelNode& kernel) {
              steps.launch(call_, {kernel.config(stream_), kernel.function, kernel.pointers().data()});
            },
            [&](CUDA_MEMCPY3D& box) {
              // A node reads pageable memory when its turn comes, and a call at once.
              if (steps.has_host_functions() && is_pageable(box.srcMemoryType, box.srcHost, box.srcDevice))
                LOCKSTEP_CU(driver_, cuStreamSynchronize, stream_);
              record_copy(recording_, call_, box, stream_);
            },
            [&](CUDA_MEMSET_NODE_PARAMS& node) {
              CUDA_MEMSET_NODE_PARAMS fill = node;
              fill.value &= (uint64_t{1} << 8 * fill.elementSize) - 1;
              if (fill.height == 1) fill.pitch = 0;
              record_fill(recording_, call_, fill, stream_);
            },
            [&](CUDA_HOST_NODE_PARAMS&) { steps.expect_host_functions(); },
            [&](AllocationNode& node) { allocate(node); },
            [&](FreeNode& node) { release(node.address); },
            [](auto&) {},
        },
        work);
  }

  bool is_pageable(CUmemorytype type, const void* host, CUdeviceptr device) const {
    if (type == CU_MEMORYTYPE_ARRAY || type == CU_MEMORYTYPE_DEVICE) return false;
    const CUdeviceptr address = type == CU_MEMORYTYPE_HOST ? reinterpret_cast<uintptr_t>(host) : device;
    return attempt(driver_.cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) !=
           CUDA_SUCCESS;
  }

  void release(CUdeviceptr original) {
    const std::optional<CUdeviceptr> address = recording_.graph_memory.release(original);
    if (const auto memory = address ? recording_.resources.find(*address) : std::nullopt) {
      recording_.goldens.sweep_before_use(call_.symbol(), {memory->id});
      recording_.resources.remove(memory->id);
    }
  }

  void allocate(const AllocationNode& node) {
    release(node.address);
    const CUdeviceptr address = recording_.graph_memory.allocate(node);
    recording_.resources.add(context_, {.size = node.size, .address = address});
    LOCKSTEP_CU(driver_, cuMemsetD8Async, address, 0, node.size, stream_);
    if (recording_.goldens.sweeps_steps()) LOCKSTEP_CU(driver_, cuStreamSynchronize, stream_);
  }

  Recording& recording_;
  const Driver& driver_;
  Call& call_;
  Executable& executable_;
  Context& context_;
  CUstream stream_;
  std::vector<GraphNode*> nodes_;
};

void Graphs::add(const Call& call, CUgraphExec handle, CUgraph graph, uint64_t flags) {
  Executable& executable = executables_[handle] = {};
  executable.frees_on_launch = (flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) {
    executable.obstacle = "a kernel may launch the graph";
    return recording_.outbox.blind_spot(call.symbol(), executable.obstacle);
  }
  read_into(executable, call, [&](Graph& copy) { copy = Graph::read(recording_.driver, graph); });
}

void Graphs::remove(CUgraphExec handle) {
  const auto removed = executables_.extract(handle);
  if (removed && removed.mapped().finished != nullptr)
    attempt(recording_.driver.cuEventDestroy, removed.mapped().finished);
}

bool Graphs::holds_memory(Executable& executable) const {
  const std::set<CUdeviceptr> addresses = allocations_of(executable.graph);
  if (addresses.empty() || executable.finished == nullptr) return false;
  const auto is_allocated = [&](CUdeviceptr address) {
    return recording_.graph_memory.is_allocated(address);
  };
  return std::ranges::any_of(addresses, is_allocated) ||
         attempt(recording_.driver.cuEventQuery, executable.finished) == CUDA_ERROR_NOT_READY;
}

void Graphs::destroy(Call& call, CUgraphExec handle) {
  const auto found = executables_.find(handle);
  if (found == executables_.end()) return;
  before_release(handle);
  if (holds_memory(found->second)) {
    found->second.is_destroyed = true;
    call.answer(CUDA_SUCCESS);
  } else if (call.succeeds()) {
    remove(handle);
  }
}

void Graphs::before_instantiation(CUgraph graph) {
  if (std::ranges::none_of(executables_, [](const auto& entry) { return entry.second.is_destroyed; })) return;
  std::set<CUdeviceptr> wanted;
  try {
    Graph copy = Graph::read(recording_.driver, graph);
    wanted = allocations_of(copy);
  } catch (const Error&) {
    return;  // The driver will refuse it, or add() will meet this again.
  }
  for (auto next = executables_.begin(); next != executables_.end();) {
    auto& [handle, executable] = *next++;
    if (!executable.is_destroyed || (holds_memory(executable) && allocations_of(executable.graph) != wanted))
      continue;
    attempt(recording_.driver.cuGraphExecDestroy, handle);
    remove(handle);
  }
}

void Graphs::before_release(CUgraphExec handle) {
  const auto found = executables_.find(handle);
  if (has_user_objects_ && found != executables_.end() && found->second.finished != nullptr)
    attempt(recording_.driver.cuEventSynchronize, found->second.finished);
}

void Graphs::forget(CUcontext context) {
  std::erase_if(executables_, [&](const auto& entry) { return entry.second.context == context; });
}

void Graphs::update(const Call& call, CUgraphExec handle, const std::function<void(Graph&)>& change) {
  const auto found = executables_.find(handle);
  if (found != executables_.end() && found->second.obstacle.empty()) read_into(found->second, call, change);
}

void Graphs::read_into(Executable& executable, const Call& call, const std::function<void(Graph&)>& change) {
  try {
    change(executable.graph);
  } catch (const Error& error) {
    executable.obstacle = fmt::format("the graph cannot be read: {}", error.what());
    recording_.outbox.blind_spot(call.symbol(), executable.obstacle);
  }
}

void Graphs::launch(Call& call, CUgraphExec handle, CUstream stream) {
  if (recording_.contexts.captures.holds(stream)) return;
  const auto found = executables_.find(handle);
  Context* context = recording_.contexts.of(call.symbol(), stream);
  if (found == executables_.end() || context == nullptr) {
    if (call.succeeds()) recording_.outbox.blind_spot(call.symbol(), "the graph's origin is not modelled");
    return;
  }
  Executable& executable = found->second;
  const ContextScope scope(*context);
  Launch parts(recording_, call, executable, *context, stream);
  // Running a graph whole is one step that is never checked. It blinds the recorder if the graph may also
  // allocate, change itself or wait for what never comes while the recorder holds the program.
  bool blinds = false;
  std::string obstacle = executable.obstacle;
  for (const GraphNode* node : executable.graph.schedule()) {
    blinds |=
        std::holds_alternative<AllocationNode>(node->work) || std::holds_alternative<FreeNode>(node->work);
    if (const auto* opaque = std::get_if<OpaqueNode>(&node->work)) {
      obstacle = fmt::format("the graph has {}", describe(*opaque));
      blinds |= opaque->type != CU_GRAPH_NODE_TYPE_CONDITIONAL;
    } else if (is_device_updatable(node)) {
      obstacle = "the graph has a node that kernels may update";
      blinds = true;
    }
  }
  try {
    if (obstacle.empty()) parts.prepare();
  } catch (const Error& error) {
    obstacle = error.what();
  }
  if (obstacle.empty()) return parts.run();
  if (blinds && call.succeeds()) recording_.outbox.blind_spot(call.symbol(), obstacle);
  recording_.steps.unmodelled(call, obstacle, stream);
}

}  // namespace lockstep::capture
