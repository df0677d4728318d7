#pragma once

#include "engine/inventory.h"

namespace lockstep::report {

/// Each engine, and under it its devices or why it has none.
std::string to_text(const std::vector<engine::Inventory>& inventories);

}  // namespace lockstep::report
