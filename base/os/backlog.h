#pragma once

#include <string>

#include "base/os/file.h"

namespace lockstep {

/// A file with no name, which holds captured text. It is open twice, so that reading has a position of its
/// own. A worker shares both with its parent, which can therefore read on where a dead worker stopped.
struct Backlog {
  File writer;
  File reader;

  /// Throws an Error.
  static Backlog create();
  /// The one that ErrorCapture uses. A worker adopts its parent's; any other process makes one.
  static const Backlog& of_this_process();
  static void adopt(Backlog parents);

  /// All that has not been taken.
  std::string take() const;
  /// Makes the end of what was taken unread again.
  void put_back(size_t size) const;
};

}  // namespace lockstep
