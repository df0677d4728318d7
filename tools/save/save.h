#pragma once

#include "replay/replay.h"

namespace lockstep::tools {

/// Replays the whole trace chained, and writes what the engine computed as a new trace with `steps` goldens.
/// Unless the engine ran every step, nothing is written and the result has a shortfall.
replay::Result replay_and_save(const trace::Reader& reader, replay::Options options,
                               const std::filesystem::path& output, replay::Observer observer = {});

}  // namespace lockstep::tools
