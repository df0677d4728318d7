#include "compare/operation.h"

#include <array>

#include "trace/describe.h"

namespace lockstep::compare {

const char* to_string(Operation operation) {
  return std::array{"unmodelled", "launch", "upload", "readback", "copy", "fill", "file"}.at(
      static_cast<size_t>(operation));
}

Operation operation_of(const trace::Step& step) {
  using enum Operation;
  if (const auto* transfer = std::get_if<trace::Copy>(&step.operation))
    return transfer->from.on_host() ? upload : is_readback(step.operation) ? readback : copy;
  if (std::holds_alternative<trace::Launch>(step.operation)) return launch;
  return std::holds_alternative<trace::Fill>(step.operation) ? fill : unmodelled;
}

}  // namespace lockstep::compare
