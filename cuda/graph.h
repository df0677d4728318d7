#pragma once

// A copy of a graph, as an executable graph holds one: it outlives the original, takes updates, and can be
// run node by node on a stream.

#include <variant>
#include <vector>

#include "cuda/loader.h"
#include "trace/event.h"

namespace lockstep::cuda {

struct KernelNode {
  /// Copies the parameters' values, so it asks the driver for their layout.
  KernelNode(const Driver& driver, const CUDA_KERNEL_NODE_PARAMS& given);

  /// What these two return points into the node.
  CUlaunchConfig config(CUstream stream);
  std::vector<void*> pointers();

  CUDA_KERNEL_NODE_PARAMS described;  ///< Without the parameters.
  CUfunction function;                ///< What to launch: `described.kern` if there is one.
  std::vector<trace::Parameter> layout;
  Bytes parameters;
  std::vector<CUlaunchAttribute> attributes;
};

struct EventNode {
  CUevent event = nullptr;
  bool is_wait = false;
};

struct AllocationNode {
  CUdeviceptr address = 0;
  uint64_t size = 0;
};

struct FreeNode {
  CUdeviceptr address = 0;
};

/// A node that has no equivalent call on a stream, such as a conditional one.
struct OpaqueNode {
  CUgraphNodeType type{};
};

struct GraphNode;

struct Graph {
  /// In the order in which they were added.
  std::vector<GraphNode> nodes;

  /// Reads `graph` and its children through the driver's queries.
  static Graph read(const Driver& driver, CUgraph graph);

  /// The enabled nodes, with child graphs replaced by their nodes, in an order that the edges allow.
  std::vector<GraphNode*> schedule();
  /// Looks in child graphs too. Null if there is none.
  GraphNode* find(CUgraphNode handle);
  /// Takes the work of each node from its counterpart in `newer`, as cuGraphExecUpdate does. Throws an
  /// Error, and changes nothing, if their shapes differ.
  void update(Graph newer);
};

/// An empty node has std::monostate.
using NodeWork = std::variant<std::monostate, KernelNode, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS,
                              CUDA_HOST_NODE_PARAMS, EventNode, AllocationNode, FreeNode, Graph, OpaqueNode>;

struct GraphNode {
  CUgraphNode handle = nullptr;
  std::vector<size_t> dependencies;  ///< Indices in Graph::nodes, in the order in which they were added.
  NodeWork work;
  bool enabled = true;

  /// Replaces the work as cuGraphExec*NodeSetParams does: a kernel keeps its attributes. Throws an Error if
  /// `newer` is of another kind.
  void set(NodeWork newer);
};

/// The work that a program describes to the driver.
NodeWork to_work(const Driver& driver, CUDA_KERNEL_NODE_PARAMS kernel);
NodeWork to_work(const Driver& driver, const CUDA_KERNEL_NODE_PARAMS_v1& kernel);
NodeWork to_work(const Driver& driver, const CUgraphNodeParams& node);

/// Queues the work on `stream`. Memory nodes, child graphs and opaque nodes are for the caller to run.
CUresult issue(const Driver& driver, NodeWork& work, CUstream stream);

}  // namespace lockstep::cuda
