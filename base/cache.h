#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/hash.h"

namespace lockstep {

/// Results kept between runs, in a folder under $LOCKSTEP_CACHE, $XDG_CACHE_HOME/lockstep or
/// ~/.cache/lockstep. Nothing here fails: a damaged entry is a miss, and a folder that cannot be made, or
/// that another user could write to, holds nothing. Any number of processes may share it.
class Cache {
 public:
  explicit Cache(const std::string& name);

  std::optional<Bytes> find(const Hash& key) const;
  void keep(const Hash& key, ByteView value) const;

 private:
  std::filesystem::path folder_;  ///< Empty if it cannot be made, or is not private.
};

}  // namespace lockstep
