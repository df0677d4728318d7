#pragma once

#include "engine/common/perturbable.h"
#include "engine/cpu/memory.h"

namespace lockstep::engine::cpu {

/// Keeps what pages held before they were first written, so that launches can be undone.
class Journal {
 public:
  void open() { is_open_ = true; }
  bool is_open() const { return is_open_; }
  /// Call it before a page is written. Safe on many threads.
  void save(Storage& storage, uint32_t page);
  /// Restores the saved pages, closes the journal, and returns the contents of those that had changed.
  std::map<Outcome::Page, Bytes> undo();

 private:
  bool is_open_ = false;
  std::mutex mutex_;
  std::map<std::pair<Storage*, uint32_t>, Bytes> saved_;
};

}  // namespace lockstep::engine::cpu
