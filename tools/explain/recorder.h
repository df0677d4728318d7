#pragma once

#include <array>
#include <unordered_map>

#include "tools/explain/log.h"

namespace lockstep::explainer {

/// Is given each event once it is in the log, and may change its results, in the log and in the registers.
using Guide = std::function<void(const Log& log, EventId id, std::span<Slot> results)>;

/// Writes down what some threads do. It ends the launch at a fault of theirs, or when the log is full.
class Recorder {
 public:
  /// Of events and slots together. It comes to about 300 MB.
  static constexpr size_t most_entries = 12'000'000;

  Recorder(Log& log, std::vector<Threads> scope, Guide guide)
      : log_(log), scope_(std::move(scope)), guide_(std::move(guide)) {}

  // As in engine::Observer.
  bool needs_block(uint64_t block) const;
  void access(uint64_t thread, const engine::Observer::Access& access);
  void fault(uint64_t thread);
  void before(engine::Observer::Lanes& lanes);
  void after(engine::Observer::Lanes& lanes);

  bool is_full() const { return log_.events.size() + log_.slots.size() + register_entries_ > most_entries; }
  /// The event at which a thread faulted.
  EventId faulted() const { return faulted_; }

 private:
  /// A .param variable of a call or a function, and an offset in it.
  using Parameter = std::tuple<ptx::SymbolKind, uint32_t, uint64_t>;

  /// The last writers of what one function call holds.
  struct Frame {
    const ptx::Function* function = nullptr;  ///< Null until its first statement.
    EventId call = no_event;
    std::vector<EventId> registers;
    std::map<Parameter, EventId> parameters;
  };

  struct Thread {
    std::vector<Frame> frames = std::vector<Frame>(1);
    EventId last = no_event;
    EventId carry = no_event;
    uint32_t barriers = 0;

    // Of the statement that is under way.
    std::optional<uint32_t> statement;
    bool ran = false;
    uint32_t from_lane = 0;
    std::vector<Slot> inputs;
    std::vector<engine::Observer::Access> accesses;
  };

  /// Sixteen bytes of memory.
  struct Chunk {
    Access::Space space = Access::Space::global;
    uint64_t owner = 0;
    uint64_t index = 0;

    friend bool operator==(const Chunk&, const Chunk&) = default;
  };
  struct ChunkHash {
    size_t operator()(const Chunk& chunk) const {
      return chunk.index + (chunk.owner * 4 + static_cast<size_t>(chunk.space)) * 0x9e37'79b9;
    }
  };

  bool is_in_scope(uint64_t thread) const;
  void enter(Frame& frame, const ptx::Function& function);
  /// Makes the events of the lanes in `mask`, whose statements are over.
  void finish(engine::Observer::Lanes& lanes, uint32_t mask);
  EventId add_event(uint64_t number, Thread& thread, Event event);
  void add_links(const Statement& statement, EventId id, Thread& thread);
  void add_access(const Statement& statement, EventId id, const engine::Observer::Access& seen);
  void link(EventId id, EventId source);
  static void call(const Statement& statement, EventId id, Thread& thread);
  static void return_from(const Statement& statement, Thread& thread);

  Log& log_;
  std::vector<Threads> scope_;
  Guide guide_;
  std::unordered_map<uint64_t, Thread> threads_;
  std::unordered_map<Chunk, std::array<EventId, 16>, ChunkHash> writers_;
  size_t register_entries_ = 0;  ///< The room that the threads' first frames take.
  EventId faulted_ = no_event;
};

}  // namespace lockstep::explainer
