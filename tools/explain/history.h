#pragma once

#include "tools/explain/log.h"
#include "tools/explain/stage.h"

namespace lockstep::explainer {

/// Fills in the account's writer, its feeders with their origins, and what made it non-finite. `writer` has
/// stored the account's place, on `stage`.
void tell_history(const Stage& stage, const Log& log, EventId writer, Account& account);

}  // namespace lockstep::explainer
