#include "cuda/graph.h"

#include <cstring>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/overloaded.h"
#include "cuda/issue.h"
#include "cuda/launch.h"

namespace lockstep::cuda {
namespace {

/// Those that can change what a kernel computes. Unset, each is all zeros.
std::vector<CUlaunchAttribute> read_attributes(const Driver& driver, CUgraphNode node) {
  std::vector<CUlaunchAttribute> attributes;
  for (const CUlaunchAttributeID id :
       {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE}) {
    CUlaunchAttribute attribute{id, {}};
    const CUresult result = attempt(driver.cuGraphKernelNodeGetAttribute, node, id, &attribute.value);
    // A driver refuses an attribute that is newer than itself.
    if (result == CUDA_ERROR_INVALID_VALUE && id > CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) continue;
    check(driver, "cuGraphKernelNodeGetAttribute", result);
    if (load<uint32_t>(&attribute.value) != 0) attributes.push_back(attribute);
  }
  return attributes;
}

NodeWork read_work(const Driver& driver, CUgraphNode node) {
  CUgraphNodeParams found{};
  LOCKSTEP_CU(driver, cuGraphNodeGetType, node, &found.type);
  switch (found.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: {
      LOCKSTEP_CU(driver, cuGraphKernelNodeGetParams, node, &found.kernel);
      KernelNode kernel(driver, found.kernel);
      kernel.attributes = read_attributes(driver, node);
      return kernel;
    }
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      LOCKSTEP_CU(driver, cuGraphMemcpyNodeGetParams, node, &found.memcpy.copyParams);
      break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
      LOCKSTEP_CU(driver, cuGraphMemsetNodeGetParams, node, &found.memset);
      break;
    case CU_GRAPH_NODE_TYPE_HOST: LOCKSTEP_CU(driver, cuGraphHostNodeGetParams, node, &found.host); break;
    case CU_GRAPH_NODE_TYPE_GRAPH:
      LOCKSTEP_CU(driver, cuGraphChildGraphNodeGetGraph, node, &found.graph);
      break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      LOCKSTEP_CU(driver, cuGraphEventWaitNodeGetEvent, node, &found.eventWait);
      break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      LOCKSTEP_CU(driver, cuGraphEventRecordNodeGetEvent, node, &found.eventRecord);
      break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      LOCKSTEP_CU(driver, cuGraphMemAllocNodeGetParams, node, &found.alloc);
      break;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      LOCKSTEP_CU(driver, cuGraphMemFreeNodeGetParams, node, &found.free);
      break;
    default: break;
  }
  return to_work(driver, found);
}

/// What an edge's data allows, such as an early start, a plain edge does too.
std::vector<CUgraphNode> read_dependencies(const Driver& driver, CUgraphNode node) {
  size_t count = 0;
  LOCKSTEP_CU(driver, cuGraphNodeGetDependencies, node, nullptr, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  std::vector<CUgraphEdgeData> edges(count);
  if (count != 0) LOCKSTEP_CU(driver, cuGraphNodeGetDependencies, node, nodes.data(), edges.data(), &count);
  return nodes;
}

std::vector<size_t> exits_of(const Graph& graph) {
  std::vector<bool> is_needed(graph.nodes.size());
  for (const GraphNode& node : graph.nodes) {
    for (const size_t dependency : node.dependencies) is_needed[dependency] = true;
  }
  std::vector<size_t> exits;
  for (size_t index = 0; index < is_needed.size(); ++index) {
    if (!is_needed[index]) exits.push_back(index);
  }
  return exits;
}

/// For each node of `old`, its counterpart in `newer`. CUDA pairs the exits in order, and from there the
/// dependencies of each pair in order.
std::vector<size_t> pair_nodes(const Graph& old, const Graph& newer) {
  const auto require = [](bool same) {
    if (!same) fail("the update has another shape than the graph");
  };
  constexpr size_t unpaired = SIZE_MAX;
  std::vector<size_t> partners(old.nodes.size(), unpaired);
  std::vector<size_t> open;
  const auto pair = [&](const std::vector<size_t>& ours, const std::vector<size_t>& theirs) {
    require(ours.size() == theirs.size());
    for (size_t i = 0; i < ours.size(); ++i) {
      size_t& partner = partners[ours[i]];
      require(partner == unpaired || partner == theirs[i]);
      if (std::exchange(partner, theirs[i]) == unpaired) open.push_back(ours[i]);
    }
  };
  require(old.nodes.size() == newer.nodes.size());
  pair(exits_of(old), exits_of(newer));
  while (!open.empty()) {
    const size_t index = open.back();
    open.pop_back();
    const GraphNode &ours = old.nodes[index], &theirs = newer.nodes[partners[index]];
    require(ours.work.index() == theirs.work.index());
    pair(ours.dependencies, theirs.dependencies);
  }
  return partners;
}

}  // namespace

KernelNode::KernelNode(const Driver& driver, const CUDA_KERNEL_NODE_PARAMS& given)
    : described(given),
      function(given.kern != nullptr ? reinterpret_cast<CUfunction>(given.kern) : given.func),
      layout(parameter_layout(driver, function)),
      parameters(parameter_block(layout, given.kernelParams, given.extra)) {
  described.kernelParams = described.extra = nullptr;
}

CUlaunchConfig KernelNode::config(CUstream stream) {
  return {described.gridDimX,       described.gridDimY,
          described.gridDimZ,       described.blockDimX,
          described.blockDimY,      described.blockDimZ,
          described.sharedMemBytes, stream,
          attributes.data(),        static_cast<unsigned>(attributes.size())};
}

std::vector<void*> KernelNode::pointers() {
  std::vector<void*> list;
  list.reserve(layout.size());
  for (const trace::Parameter& parameter : layout) list.push_back(parameters.data() + parameter.offset);
  return list;
}

Graph Graph::read(const Driver& driver, CUgraph graph) {
  size_t count = 0;
  LOCKSTEP_CU(driver, cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> handles(count);
  if (count != 0) LOCKSTEP_CU(driver, cuGraphGetNodes, graph, handles.data(), &count);
  std::unordered_map<CUgraphNode, size_t> indices;
  for (CUgraphNode handle : handles) indices.emplace(handle, indices.size());

  Graph copy;
  for (CUgraphNode handle : handles) {
    GraphNode& node = copy.nodes.emplace_back(GraphNode{.handle = handle, .work = read_work(driver, handle)});
    for (CUgraphNode dependency : read_dependencies(driver, handle))
      node.dependencies.push_back(indices.at(dependency));
  }
  return copy;
}

std::vector<GraphNode*> Graph::schedule() {
  std::vector<std::vector<size_t>> dependents(nodes.size());
  std::vector<size_t> waits(nodes.size());
  // The earliest that is ready goes first, so that a captured graph runs in the order of its calls.
  std::set<size_t> ready;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const size_t dependency : nodes[index].dependencies) dependents[dependency].push_back(index);
    waits[index] = nodes[index].dependencies.size();
    if (waits[index] == 0) ready.insert(index);
  }
  std::vector<GraphNode*> order;
  while (!ready.empty()) {
    const size_t index = ready.extract(ready.begin()).value();
    if (auto* child = std::get_if<Graph>(&nodes[index].work)) {
      for (GraphNode* inner : child->schedule()) order.push_back(inner);
    } else if (nodes[index].enabled) {
      order.push_back(&nodes[index]);
    }
    for (const size_t dependent : dependents[index]) {
      if (--waits[dependent] == 0) ready.insert(dependent);
    }
  }
  return order;
}

GraphNode* Graph::find(CUgraphNode handle) {
  for (GraphNode& node : nodes) {
    if (node.handle == handle) return &node;
    auto* child = std::get_if<Graph>(&node.work);
    if (GraphNode* inner = child != nullptr ? child->find(handle) : nullptr) return inner;
  }
  return nullptr;
}

void Graph::update(Graph newer) {
  const std::vector<size_t> partners = pair_nodes(*this, newer);
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (const auto* child = std::get_if<Graph>(&nodes[index].work)) {
      auto& theirs = std::get<Graph>(newer.nodes[partners[index]].work);
      Graph updated = *child;
      updated.update(std::move(theirs));
      theirs = std::move(updated);
    }
  }
  for (size_t index = 0; index < nodes.size(); ++index)
    nodes[index].work = std::move(newer.nodes[partners[index]].work);
}

void GraphNode::set(NodeWork newer) {
  if (newer.index() != work.index()) fail("a node is given the parameters of another kind");
  if (auto* child = std::get_if<Graph>(&work)) return child->update(std::get<Graph>(std::move(newer)));
  if (auto* kernel = std::get_if<KernelNode>(&work))
    std::get<KernelNode>(newer).attributes = std::move(kernel->attributes);
  work = std::move(newer);
}

NodeWork to_work(const Driver& driver, CUDA_KERNEL_NODE_PARAMS kernel) {
  // With a function, the driver does not look at these.
  if (kernel.func != nullptr) {
    kernel.kern = nullptr;
    kernel.ctx = nullptr;
  }
  return KernelNode(driver, kernel);
}

NodeWork to_work(const Driver& driver, const CUDA_KERNEL_NODE_PARAMS_v1& kernel) {
  CUDA_KERNEL_NODE_PARAMS wide{};
  std::memcpy(&wide, &kernel, sizeof kernel);
  return to_work(driver, wide);
}

NodeWork to_work(const Driver& driver, const CUgraphNodeParams& node) {
  switch (node.type) {
    case CU_GRAPH_NODE_TYPE_EMPTY: return {};
    case CU_GRAPH_NODE_TYPE_KERNEL: return to_work(driver, node.kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY: return node.memcpy.copyParams;
    case CU_GRAPH_NODE_TYPE_MEMSET: return node.memset;
    case CU_GRAPH_NODE_TYPE_HOST: return node.host;
    case CU_GRAPH_NODE_TYPE_GRAPH: return Graph::read(driver, node.graph);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT: return EventNode{node.eventWait, true};
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD: return EventNode{node.eventRecord, false};
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: return AllocationNode{node.alloc.dptr, node.alloc.bytesize};
    case CU_GRAPH_NODE_TYPE_MEM_FREE: return FreeNode{node.free};
    default: return OpaqueNode{node.type};
  }
}

CUresult issue(const Driver& driver, NodeWork& work, CUstream stream) {
  return std::visit(Overloaded{
                        [&](KernelNode& kernel) {
                          const CUlaunchConfig config = kernel.config(stream);
                          return attempt(driver.cuLaunchKernelEx, &config, kernel.function,
                                         kernel.pointers().data(), nullptr);
                        },
                        [&](CUDA_MEMCPY3D& box) { return issue_copy(driver, box, stream); },
                        [&](CUDA_MEMSET_NODE_PARAMS& fill) { return issue_fill(driver, fill, stream); },
                        [&](CUDA_HOST_NODE_PARAMS& host) {
                          return attempt(driver.cuLaunchHostFunc, stream, host.fn, host.userData);
                        },
                        [&](EventNode& node) {
                          return node.is_wait ? attempt(driver.cuStreamWaitEvent, stream, node.event, 0)
                                              : attempt(driver.cuEventRecord, node.event, stream);
                        },
                        [](auto&) { return CUDA_SUCCESS; },
                    },
                    work);
}

}  // namespace lockstep::cuda
