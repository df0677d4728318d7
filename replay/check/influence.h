#pragma once

#include <map>
#include <set>
#include <vector>

#include "replay/memory/memory.h"

namespace lockstep::replay {

/// Which steps can have affected what a readback gives the host. It is for traces with no other goldens,
/// where only such a readback vouches for a step.
///
/// A step affects the memory that it changed on the engine, and passes on what affected the memory that it
/// can read. Memory is followed in cells: pages, cut again wherever one of the trace's readbacks starts or
/// ends.
class Influence {
 public:
  /// With no `engine`, no changes are known, and a launch affects all that its code writes to.
  Influence(const trace::Reader& reader, const trace::State& state, ModuleFacts& facts,
            engine::Engine* engine);

  /// Call it for every event.
  void note(const trace::Event& event);
  /// Takes in a step that the engine has run. For a readback, it returns the steps that can have affected it
  /// and no earlier one.
  std::vector<uint64_t> follow(const trace::Step& step, const std::vector<Reference>& references,
                               const TouchedPages& changed);

 private:
  /// A place in `nodes_`. Node 0 stands for nothing.
  using NodeId = size_t;
  using Nodes = std::set<NodeId>;

  /// A step, or with step 0 only its parents taken together.
  struct Node {
    uint64_t step = 0;
    std::vector<NodeId> parents;
    bool is_vouched = false;
  };

  struct Tracked {
    std::set<uint64_t> cuts;
    /// The last contents of each page with a cut, and of the first few others, to tell what a launch changed.
    std::map<uint32_t, Bytes> copies;
    std::map<uint64_t, NodeId> cells;  ///< By first byte.
    NodeId whole = 0;                  ///< Descends from every cell.
  };

  /// A cell or more, up to `end`.
  struct Stretch {
    trace::ResourceId resource = 0;
    uint64_t start = 0;
    uint64_t end = 0;
    bool is_replaced = false;  ///< A launch is known to have left nothing of what was there.
  };

  static Stretch hull(const trace::Place& place, const trace::Extent& extent);

  NodeId add_node(uint64_t step, const Nodes& parents);
  template <class Visit>
  void for_each_cell(const Stretch& stretch, Visit visit);
  Nodes sources_of(const Stretch& stretch);
  std::vector<Stretch> changed_cells(const TouchedPages& changed);
  std::vector<Stretch> rewritten(const module::KernelUse* use, const std::vector<Reference>& references,
                                 const TouchedPages& changed) const;
  void follow_launch(uint64_t step, const trace::Kernel& kernel, const std::vector<Reference>& references,
                     const TouchedPages& changed);
  void follow_transfer(NodeId node, const trace::Place& to, const trace::Extent& extent);
  std::vector<uint64_t> vouch(const Nodes& sources);

  const trace::State& state_;
  ModuleFacts& facts_;
  engine::Engine* engine_;
  std::vector<Node> nodes_{{.is_vouched = true}};
  std::map<trace::ResourceId, Tracked> tracked_;
  uint64_t pages_met_ = 0;
  NodeId all_ = 0;   ///< Descends from every step.
  Nodes placeless_;  ///< Launches that changed nothing, and whose output is not known. Any readback will do.
};

}  // namespace lockstep::replay
