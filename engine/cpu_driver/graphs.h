#pragma once

// Graphs, and the streams that are being captured into them.

#include <map>
#include <thread>
#include <vector>

#include "cuda/graph.h"
#include "engine/cpu_driver/handle_table.h"

namespace lockstep::engine::cpu::libcuda {

struct Node {
  CUgraphNodeType type{};
  std::vector<CUgraphNode> dependencies;
  NodeWork work;                ///< Empty in a child graph's node.
  CUgraph child = nullptr;      ///< The node's own copy; or the body of a conditional node.
  std::vector<void*> pointers;  ///< To a kernel's parameters, as last handed to the program.
};

struct Executable {
  Graph graph;
  uint64_t flags = 0;
};

/// Where the next work on a captured stream, or behind an event recorded on one, is attached.
struct CapturePoint {
  CUgraph graph = nullptr;
  std::vector<CUgraphNode> dependencies;
};

struct Capture {
  CUstream origin = nullptr;
  CUstreamCaptureMode mode{};
  std::thread::id thread = std::this_thread::get_id();
  bool is_invalidated = false;
};

class Graphs {
 public:
  CUgraphNode add_node(CUgraph graph, Node node);
  CUgraph clone(CUgraph graph);
  void destroy(CUgraph graph);

  /// Attaches a node if `stream` is being captured, and says whether it is.
  bool capture(CUstream stream, CUgraphNodeType type, NodeWork work);
  bool capture_record(CUstream stream, CUevent event);
  void capture_wait(CUstream stream, CUevent event);
  /// Call before allocating or waiting. As in NVIDIA's driver, a stream capture forbids that if its mode
  /// binds this thread, if it captures `stream`, or if the call `waits_for_all` streams. Then this
  /// invalidates the capture and throws.
  void require_harmless(CUstream stream = nullptr, bool waits_for_all = false);

  /// Whether `address` is that of an allocation node, which is then marked as free.
  bool release(CUdeviceptr address);

  HandleTable<CUgraph, std::vector<CUgraphNode>> graphs;
  HandleTable<CUgraphNode, Node> nodes;
  HandleTable<CUgraphExec, Executable> executables;
  std::map<CUgraph, Capture> captures;
  std::map<CUstream, CapturePoint> captured_streams;
  std::map<CUevent, CapturePoint> captured_events;
  /// Whether each allocation node's memory counts as allocated. The memory itself exists all along.
  std::map<CUdeviceptr, bool> allocations;
};

/// The calling thread's mode.
CUstreamCaptureMode& capture_mode();

/// This library's own exports. Call them outside the driver's lock.
const Driver& own_driver();

}  // namespace lockstep::engine::cpu::libcuda
