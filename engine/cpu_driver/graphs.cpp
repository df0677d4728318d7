#include "engine/cpu_driver/graphs.h"

#include <algorithm>
#include <utility>

namespace lockstep::engine::cpu::libcuda {

CUstreamCaptureMode& capture_mode() {
  thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  return mode;
}

CUgraphNode Graphs::add_node(CUgraph graph, Node node) {
  std::vector<CUgraphNode>& members = graphs.at(graph, CUDA_ERROR_INVALID_VALUE);
  for (CUgraphNode dependency : node.dependencies) {
    require(std::ranges::count(members, dependency) == 1 &&
            std::ranges::count(node.dependencies, dependency) == 1);
  }
  return members.emplace_back(nodes.add(std::move(node)));
}

CUgraph Graphs::clone(CUgraph graph) {
  const std::vector<CUgraphNode>& members = graphs.at(graph, CUDA_ERROR_INVALID_VALUE);
  std::vector<CUgraphNode> copied;
  std::map<CUgraphNode, CUgraphNode> copies;
  for (CUgraphNode member : members)
    require(nodes.at(member).type < CU_GRAPH_NODE_TYPE_MEM_ALLOC, CUDA_ERROR_NOT_SUPPORTED);
  for (CUgraphNode member : members) copies[member] = copied.emplace_back(nodes.add(nodes.at(member)));
  for (CUgraphNode member : copied) {
    Node& node = nodes.at(member);
    for (CUgraphNode& dependency : node.dependencies) dependency = copies.at(dependency);
    if (node.child != nullptr) node.child = clone(node.child);
  }
  return graphs.add(std::move(copied));
}

void Graphs::destroy(CUgraph graph) {
  for (CUgraphNode member : graphs.at(graph, CUDA_ERROR_INVALID_VALUE)) {
    if (nodes.at(member).child != nullptr) destroy(nodes.at(member).child);
    nodes.remove(member);
  }
  graphs.remove(graph);
}

bool Graphs::capture(CUstream stream, CUgraphNodeType type, NodeWork work) {
  const auto found = captured_streams.find(stream);
  if (found == captured_streams.end()) return false;
  CapturePoint& point = found->second;
  require(!captures.at(point.graph).is_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  point.dependencies = {add_node(point.graph, {type, point.dependencies, std::move(work)})};
  return true;
}

bool Graphs::capture_record(CUstream stream, CUevent event) {
  captured_events.erase(event);
  if (!captured_streams.contains(stream)) return false;
  captured_events[event] = captured_streams.at(stream);
  return true;
}

void Graphs::capture_wait(CUstream stream, CUevent event) {
  if (!captured_events.contains(event)) {
    require(!captured_streams.contains(stream), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    return;
  }
  const CapturePoint& recorded = captured_events.at(event);
  CapturePoint& point = captured_streams.try_emplace(stream, CapturePoint{recorded.graph}).first->second;
  require(point.graph == recorded.graph, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  for (CUgraphNode node : recorded.dependencies) {
    if (std::ranges::count(point.dependencies, node) == 0) point.dependencies.push_back(node);
  }
}

void Graphs::require_harmless(CUstream stream, bool waits_for_all) {
  bool is_harmless = true;
  for (auto& [graph, capture] : captures) {
    const bool is_own = capture.thread == std::this_thread::get_id();
    const bool forbids =
        capture_mode() != CU_STREAM_CAPTURE_MODE_RELAXED &&
        (is_own ? capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED
                : capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture_mode() == capture.mode);
    const bool holds = captured_streams.contains(stream) && captured_streams.at(stream).graph == graph;
    if (!forbids && !holds && !waits_for_all) continue;
    capture.is_invalidated = true;
    is_harmless = false;
  }
  require(is_harmless, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

bool Graphs::release(CUdeviceptr address) {
  if (!allocations.contains(address)) return false;
  require(std::exchange(allocations.at(address), false));
  return true;
}

}  // namespace lockstep::engine::cpu::libcuda
