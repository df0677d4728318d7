#pragma once

// An engine that interprets PTX can show each instruction and access to someone else, as a debugger would.

#include "engine/common/perturbable.h"

namespace lockstep::engine {

/// A thread's number counts through its launch: the threads of block 0, then those of block 1, x fastest.
///
/// Any function may throw a Fault, which ends the launch.
class Observer {
 public:
  enum class Detail : uint8_t {
    accesses,      ///< The calls come from many threads at once.
    instructions,  ///< before() and after() are called too. Blocks run one at a time.
    unfused,       ///< Likewise, and no product is fused into a sum.
  };

  enum class Space : uint8_t { global, shared, local, parameters };

  struct Access {
    Space space = Space::global;
    trace::ResourceId resource =
        0;  ///< 0 outside all resources. In global memory `offset` is then an address.
    uint64_t offset = 0;
    uint32_t size = 0;
    bool writes = false;
    const uint8_t* bytes = nullptr;  ///< Valid until the instruction's after() returns.
  };

  /// Lanes of a warp at one instruction, whether or not its guard holds. Indices are those of ptx::Module.
  class Lanes {
   public:
    virtual ~Lanes() = default;

    /// A predicate is 0 or all ones, and the bits above a register's size mean nothing.
    virtual uint64_t read(uint32_t reg, uint32_t lane) const = 0;
    virtual void write(uint32_t reg, uint32_t lane, uint64_t bits) = 0;

    uint32_t function = 0;
    uint32_t instruction = 0;
    uint32_t line = 0;
    uint64_t first_thread = 0;  ///< That of lane 0.
    uint32_t mask = 0;
  };

  virtual ~Observer() = default;

  virtual void begin_launch(const trace::Kernel& kernel, const trace::Launch& launch) = 0;
  /// The module's variable `name` is the resource `id` from now on.
  virtual void bind_variable(trace::ResourceId id, const std::string& name) = 0;
  /// A block that is not needed is left out, unless blocks communicate.
  virtual bool needs_block(uint64_t block) const = 0;

  /// Comes before the access. Returns whether it wants this instruction's further accesses to that resource.
  /// Of a load from one variable by all lanes, only the first lane's is reported.
  virtual bool access(uint64_t thread, const Access& access) = 0;
  /// The thread faults, or reaches from one resource into another.
  virtual void fault(uint64_t thread) = 0;

  virtual void before(Lanes& /*lanes*/) {}
  /// Not for lanes that have jumped or exited. After a call, it comes when the callee has returned.
  virtual void after(Lanes& /*lanes*/) {}
};

/// An Engine is also this if its Traits say `interprets`.
class Observable {
 public:
  virtual ~Observable() = default;

  /// As Perturbable::attempt(). Being observed changes neither results nor the order of a block's threads.
  virtual Outcome observe(Observer& observer, Observer::Detail detail, const Conditions& conditions,
                          const std::function<void()>& work) = 0;
};

}  // namespace lockstep::engine
