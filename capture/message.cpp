#include "capture/message.h"

#include <boost/pfr/core.hpp>

#include "base/error.h"

namespace lockstep::capture {
namespace {

// One walk over the fields serves both directions. Trivially copyable types are copied as they lie in memory.

void fields(auto& io, auto& aggregate) {
  boost::pfr::for_each_field(aggregate, [&](auto& field) { io(field); });
}

/// Every launch sends one, so it goes without the fields that only `record --verify` fills in.
void fields(auto& io, trace::Step& x) {
  io(x.number, x.frame, x.ends_frame, x.call, x.device, x.context, x.stream, x.operation, x.changes, x.label);
}

template <class List>
void elements(auto& io, List& list) {
  using Element = typename List::value_type;
  io.length(list);
  if constexpr (std::is_trivially_copyable_v<Element>) {
    io.raw(list.data(), list.size() * sizeof(Element));
  } else {
    for (Element& element : list) io(element);
  }
}

template <class T>
void fields(auto& io, std::vector<T>& list) {
  elements(io, list);
}

void fields(auto& io, std::string& text) {
  elements(io, text);
}

template <class... Cases>
void fields(auto& io, std::variant<Cases...>& choice) {
  size_t index = choice.index();
  io(index);
  if (index >= sizeof...(Cases)) fail("a message from the program is damaged");
  if (index != choice.index()) {
    size_t position = 0;
    ((position++ == index ? void(choice.template emplace<Cases>()) : void()), ...);
  }
  std::visit(io, choice);
}

template <class T>
void transfer(auto& io, T& value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    io.raw(&value, sizeof value);
  } else {
    fields(io, value);
  }
}

/// Counts the bytes, and stores them if they all fit.
struct Encoder {
  MutableByteView room;
  size_t used = 0;

  void operator()(auto&... values) { (transfer(*this, values), ...); }

  void raw(const void* data, size_t size) {
    if (size != 0 && fits(used, size, room.size())) std::memcpy(room.data() + used, data, size);
    used += size;
  }

  void length(const auto& list) {
    const size_t size = list.size();
    raw(&size, sizeof size);
  }
};

template <class Case, class... Cases>
constexpr size_t index_in(const std::variant<Cases...>* /*choice*/) {
  size_t index = 0;
  static_cast<void>(((!std::is_same_v<Case, Cases> && ++index != 0) && ...));
  return index;
}

template <class T>
void put(Encoder& encoder, const T& value) {
  encoder(const_cast<T&>(value));
}

void put(Encoder& encoder, const StepMessage& message) {
  put(encoder, index_in<EventMessage>(static_cast<Message*>(nullptr)));
  put(encoder, index_in<trace::Step>(static_cast<trace::Event*>(nullptr)));
  put(encoder, message.step);
  put(encoder, message.blob);
}

struct Decoder {
  ByteView rest;

  void operator()(auto&... values) { (transfer(*this, values), ...); }

  void need(size_t size) const {
    if (size > rest.size()) fail("a message from the program is damaged");
  }

  void raw(void* data, size_t size) {
    need(size);
    if (size != 0) std::memcpy(data, rest.data(), size);
    rest = rest.subspan(size);
  }

  void length(auto& list) {
    size_t size = 0;
    raw(&size, sizeof size);
    need(size);
    list.resize(size);
  }
};

}  // namespace

template <class T>
size_t encode_into(const T& value, MutableByteView room) {
  Encoder encoder{room};
  put(encoder, value);
  return encoder.used;
}

// Every launch sends one. Flattened, the encoder stays in registers, and most fields take one move.
template <>
[[gnu::flatten]] size_t encode_into(const StepMessage& value, MutableByteView room) {
  Encoder encoder{room};
  put(encoder, value);
  return encoder.used;
}

template <class T>
void encode(const T& value, Bytes& out) {
  const size_t start = out.size();
  out.resize(start + encode_into(value, {}));
  encode_into(value, MutableByteView(out).subspan(start));
}

template <class T>
T decode(ByteView bytes) {
  T value;
  Decoder{bytes}(value);
  return value;
}

template size_t encode_into(const Message&, MutableByteView);
template void encode(const Message&, Bytes&);
template void encode(const StepMessage&, Bytes&);
template void encode(const Settings&, Bytes&);
template void encode(const VariableNames&, Bytes&);
template void encode(const KernelLayout&, Bytes&);
template Message decode(ByteView);
template Settings decode(ByteView);
template VariableNames decode(ByteView);
template KernelLayout decode(ByteView);

}  // namespace lockstep::capture
