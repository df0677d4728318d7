#pragma once

#include <functional>

#include "compare/policy/policy.h"
#include "replay/module_facts.h"
#include "replay/native/python_json.h"

namespace lockstep::python {

/// Answers questions about any step of a trace, in any order. Steps are given by index, from 0, and text is
/// JSON as in replay/native/python_json.h. Going forwards is cheap; going back starts over from a checkpoint.
/// For one thread at a time.
class Browser {
 public:
  /// `policy` may be empty; its rules give buffers a type. `poll` is called now and then during long work,
  /// and may throw to end it.
  Browser(const std::string& path, const std::string& policy, std::function<void()> poll);

  const trace::Reader& reader() const { return reader_; }
  std::vector<std::string> calls() const;
  uint64_t step_count() const { return reader_.totals().steps; }
  /// Nothing if no step has that number.
  std::optional<size_t> index_of(uint64_t number);
  /// Each frame's number, and how many steps it has.
  std::vector<std::pair<uint64_t, uint64_t>> frames() const;
  std::string step(size_t index);

  /// The resources that are live at the step, and what a pointer or handle names there. Layouts are the
  /// resources' own.
  std::vector<std::string> resources(size_t index);
  std::string locate(size_t index, uint64_t word);
  /// Describes a resource with the best type that is known for the bytes from `offset` on. With `whole`, a
  /// buffer that holds several things has none.
  std::string typed(size_t index, trace::ResourceId id, uint64_t offset, bool whole);

  void read(size_t index, bool after, trace::ResourceId id, uint64_t offset, MutableByteView into);
  /// What a copy took from the host, or gave it.
  Bytes host_data(size_t index);

 private:
  /// What launches have said about the bytes at some place in a buffer.
  struct Hints {
    std::optional<image::Layout> declared;  ///< By the policy.
    /// The launches that pointed here and changed the buffer, the latest last: the kernel, and the byte of
    /// its parameter block.
    std::vector<std::pair<trace::KernelId, uint32_t>> writers;
  };

  void start_over(uint64_t steps_before);
  /// Null at the end of the trace.
  const trace::Event* next_event();
  /// Leaves the state as it was just before the step, and the hints as they were just after it.
  const trace::Step& seek(size_t index);
  void note_hints(const trace::Step& step);
  std::optional<image::Element> stored_element(const Hints& hints);

  trace::Reader reader_;
  compare::Policy policy_;
  std::function<void()> poll_;
  std::vector<uint64_t> numbers_;  ///< Of the steps from `first_numbered_` on; see index_of().
  size_t first_numbered_ = 0;

  /// How many steps precede the checkpoint that `state_` started from. Nothing if it must start over.
  std::optional<uint64_t> started_after_;
  size_t next_chunk_ = 0;
  std::vector<trace::Event> events_;  ///< Those of the chunk before `next_chunk_`.
  size_t applied_ = 0;                ///< How many of `events_` the state has taken in.
  uint64_t steps_applied_ = 0;
  bool has_noted_next_ = false;
  trace::State state_;
  replay::ModuleFacts facts_;
  std::map<trace::ResourceId, std::map<uint64_t, Hints>> hints_;
};

}  // namespace lockstep::python
