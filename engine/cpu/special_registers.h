#pragma once

#include <string_view>

#include "engine/cpu/program.h"

namespace lockstep::engine::cpu {

/// The reader of a special register that is constant while a thread runs; null for any other name.
SpecialReader find_special_register(std::string_view name);

/// %clock, %globaltimer and their halves.
bool is_clock(std::string_view name);

/// Whether the register's value on a GPU depends on the card or on the moment, so that the engine can only
/// make one up.
bool varies_on_hardware(std::string_view name);

}  // namespace lockstep::engine::cpu
