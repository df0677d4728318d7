#pragma once

#include <set>

#include "module/analysis/flow_value.h"
#include "module/analysis/pointer_use.h"

namespace lockstep::module::flow {

/// Notes what instructions do with values, and sums that up for each word of the parameter block.
class Findings {
 public:
  explicit Findings(uint32_t parameter_bytes) : bytes_(parameter_bytes) {}

  void used_as_address(const Value& value);
  void accessed_through(const Value& value, bool reads, bool writes);
  void used_as_handle(const Value& value, bool reads);
  void used_as_number(const Value& value) { mark(value, number); }
  void stored(const Value& value) { mark(value, copied); }
  void lost_track_of(const Value& value) { mark(value, opaque); }
  void lost_track_of_bytes(uint64_t first, uint64_t count);
  /// An operand of an addition: its whole words live on in the sum, and the rest are numbers.
  void added_to(const Value& value);
  /// The two are compared or subtracted, so if either is an address, so is the other.
  void related(const Value& first, const Value& second);
  /// Global memory is reached through a value that comes from nothing the analysis has followed.
  void found_stray_address() { stray_address_ = true; }
  void found_indirect_call() { calls_through_pointers_ = true; }
  void found_function_address() { takes_function_addresses_ = true; }

  KernelUse summarize() const;

 private:
  enum Flag : uint8_t { read = 1, number = 2, copied = 4, opaque = 8 };

  /// Sets `flag` on the parameter bytes in `mask`. One byte of a moved() word sets it on the whole word.
  void mark(Source source, ByteMask mask, Flag flag);
  void mark(const Value& value, Flag flag);
  /// Returns the whole words in `value`, a moved() one by its original offset. Bytes that form no whole word
  /// are marked `otherwise`.
  std::vector<Source> take_words(const Value& value, Flag otherwise);
  std::set<Source> related_to(std::set<Source> words) const;

  std::vector<uint8_t> bytes_;
  std::set<Source> addresses_{anchor};
  std::set<Source> read_through_;
  std::set<Source> written_through_;
  std::set<Source> handles_;
  std::set<Source> sampled_;
  std::set<Source> stored_moved_;
  std::map<Source, std::set<Source>> relations_;
  bool stray_address_ = false;
  bool takes_function_addresses_ = false;
  bool calls_through_pointers_ = false;
};

}  // namespace lockstep::module::flow
