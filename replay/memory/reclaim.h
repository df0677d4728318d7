#pragma once

#include "replay/memory/memory.h"

namespace lockstep::replay {

/// Gives the engine back the retired regions that no word in its memory points into. The others stay, so
/// that a dangling pointer never comes to mean something else.
void reclaim_regions(Replica& replica, Memory& memory);

}  // namespace lockstep::replay
