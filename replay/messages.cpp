#include "replay/messages.h"

#include "compare/result_fields.h"

namespace lockstep::replay {

void fields(auto& archive, StepOutput& value) {
  archive(value.pages, value.readback.size, value.readback.pages);
}

void fields(auto& archive, Message& value) {
  archive(value.kind, value.text, value.step, value.module, value.selected, value.moved, value.pages,
          value.page, value.output);
  archive(value.engine.device, value.engine.architecture, value.engine.driver, value.engine.library,
          value.engine.switches, value.engine.workarounds);
}

Bytes encode(const Message& message) {
  return to_archive(message);
}

Message decode_message(ByteView bytes) {
  return from_archive<Message>(bytes);
}

}  // namespace lockstep::replay
