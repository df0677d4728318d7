#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "capture/interposer/call.h"
#include "cuda/graph.h"

namespace lockstep::capture {

class Recording;

/// The program's executable graphs. A graph is read when it is instantiated, however it was built, and its
/// launch is replaced by that of its nodes, one by one on the same stream, so that each is a step.
///
/// The driver's own executable gets every update too. It runs instead when a graph cannot be taken apart,
/// and once the recording has ended.
class Graphs {
 public:
  explicit Graphs(Recording& recording) : recording_(recording) {}

  // These follow a call that succeeded.
  void add(const Call& call, cuda::CUgraphExec handle, cuda::CUgraph graph, uint64_t flags);
  void forget(cuda::CUcontext context);
  /// If `change` throws an Error, the copy is out of date, and is not used again.
  void update(const Call& call, cuda::CUgraphExec handle, const std::function<void(cuda::Graph&)>& change);

  /// The driver never saw an executable allocate, so it would give the addresses of one that is destroyed to
  /// other graphs. It is therefore kept while its memory is in use, or until its graph is instantiated again.
  void destroy(Call& call, cuda::CUgraphExec handle);
  void before_instantiation(cuda::CUgraph graph);

  /// The driver releases the user objects of a destroyed or updated executable once its launches are over. It
  /// does not know of launches that were taken apart, so if the program has user objects, this waits.
  void before_release(cuda::CUgraphExec handle);
  void expect_user_objects() { has_user_objects_ = true; }

  void launch(Call& call, cuda::CUgraphExec handle, cuda::CUstream stream);

 private:
  struct Executable {
    cuda::Graph graph;
    std::string obstacle;  ///< Why it cannot be taken apart.
    bool frees_on_launch = false;
    bool is_destroyed = false;  ///< As far as the program knows.
    /// Recorded after its last launch: CUDA never runs two launches of one executable at once.
    cuda::CUevent finished = nullptr;
    cuda::CUcontext context = nullptr;  ///< The context of `finished`.
  };

  class Launch;

  bool holds_memory(Executable& executable) const;
  void remove(cuda::CUgraphExec handle);
  void read_into(Executable& executable, const Call& call, const std::function<void(cuda::Graph&)>& change);

  Recording& recording_;
  std::unordered_map<cuda::CUgraphExec, Executable> executables_;
  bool has_user_objects_ = false;
};

}  // namespace lockstep::capture
