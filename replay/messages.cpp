#include "replay/messages.h"

#include "base/serialize.h"

namespace lockstep::replay {

Bytes encode(const Message& message) {
  return serialize(message);
}

Message decode_message(ByteView bytes) {
  return deserialize<Message>(bytes);
}

}  // namespace lockstep::replay
