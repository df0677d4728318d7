#pragma once

#include "trace/reader.h"

namespace lockstep::trace {

enum class Health : uint8_t { sound, incomplete, damaged };

struct CheckResult {
  Health health = Health::sound;
  std::string problem;
};

const char* to_string(Health health);

/// Reads the whole file: every checksum, every page against its hash, every event against the ones
/// before it, every checkpoint against the events, and the index against the chunks.
CheckResult check(const Reader& reader);

/// Checks only the events and checkpoints, and decompresses no page. Throws Damaged.
void check_events(const Reader& reader);

}  // namespace lockstep::trace
