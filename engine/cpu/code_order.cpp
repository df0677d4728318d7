#include "engine/cpu/code_order.h"

#include <queue>
#include <utility>

namespace lockstep::engine::cpu {
namespace {

namespace ptx = module::ptx;

/// Beyond this many steps, the remaining loops are laid out as if they were none.
constexpr uint64_t work_limit = 1 << 26;

/// An instruction.
struct Node {
  std::vector<uint32_t> next;
  std::vector<uint32_t> previous;  ///< Those that can be reached.
  uint32_t entered = 0;            ///< By the clock of a depth-first search; 0 if it cannot be reached.
  uint32_t left = 0;
  uint32_t loops = 0;  ///< How many it lies in.

  /// An edge to a node that encloses its source closes a loop.
  bool encloses(const Node& other) const { return entered <= other.entered && other.left <= left; }
};

std::vector<Node> connect(const ptx::Function& function) {
  std::vector<Node> nodes(function.body.size() + 1);
  for (uint32_t i = 0; i < function.body.size(); ++i) {
    const auto add = [&](const ptx::Symbol& symbol) {
      if (symbol.kind == ptx::SymbolKind::label)
        nodes[i].next.push_back(function.labels[symbol.index].instruction);
    };
    if (falls_through(function.body[i])) nodes[i].next.push_back(i + 1);
    for (const ptx::Operand& operand : function.body[i].operands) {
      if (operand.kind != ptx::OperandKind::symbol) continue;
      add(operand.symbol);
      if (operand.symbol.kind != ptx::SymbolKind::targets) continue;
      for (const ptx::Symbol& target : function.targets[operand.symbol.index].symbols) add(target);
    }
  }
  return nodes;
}

void search(std::vector<Node>& nodes) {
  uint32_t clock = nodes[0].entered = 1;
  std::vector<std::pair<uint32_t, size_t>> stack{{0, 0}};
  while (!stack.empty()) {
    auto& [from, edge] = stack.back();
    if (edge == nodes[from].next.size()) {
      nodes[from].left = ++clock;
      stack.pop_back();
      continue;
    }
    const uint32_t to = nodes[from].next[edge++];
    nodes[to].previous.push_back(from);
    if (nodes[to].entered != 0) continue;
    nodes[to].entered = ++clock;
    stack.emplace_back(to, 0);
  }
}

void count_loops(std::vector<Node>& nodes) {
  std::vector<uint32_t> last_head(nodes.size(), UINT32_MAX);
  uint64_t work = 0;
  for (uint32_t head = 0; head < nodes.size() && work < work_limit; ++head) {
    for (std::vector<uint32_t> pending = nodes[head].previous; !pending.empty(); ++work) {
      const uint32_t member = pending.back();
      pending.pop_back();
      if (!nodes[head].encloses(nodes[member]) || std::exchange(last_head[member], head) == head) continue;
      ++nodes[member].loops;
      if (member != head)
        pending.insert(pending.end(), nodes[member].previous.begin(), nodes[member].previous.end());
    }
  }
}

}  // namespace

bool falls_through(const ptx::Instruction& instruction) {
  const std::string& opcode = instruction.opcode;
  return instruction.guard || (opcode != "bra" && opcode != "brx" && opcode != "ret" && opcode != "exit");
}

std::vector<uint32_t> order_code(const ptx::Function& function) {
  std::vector<Node> nodes = connect(function);
  search(nodes);
  count_loops(nodes);

  std::vector<uint32_t> unplaced_before(nodes.size());
  for (uint32_t i = 0; i < nodes.size(); ++i) {
    for (const uint32_t from : nodes[i].previous)
      unplaced_before[i] += nodes[i].encloses(nodes[from]) ? 0 : 1;
  }
  // The innermost loop first, and then the order of the text.
  const auto later = [&](uint32_t a, uint32_t b) {
    return std::pair(nodes[a].loops, b) < std::pair(nodes[b].loops, a);
  };
  std::priority_queue<uint32_t, std::vector<uint32_t>, decltype(later)> ready(later);
  std::vector<uint32_t> order;
  for (ready.push(0); !ready.empty();) {
    const Node& node = nodes[order.emplace_back(ready.top())];
    ready.pop();
    for (const uint32_t to : node.next) {
      if (!nodes[to].encloses(node) && --unplaced_before[to] == 0) ready.push(to);
    }
  }
  for (uint32_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].entered == 0) order.push_back(i);
  }
  return order;
}

}  // namespace lockstep::engine::cpu
