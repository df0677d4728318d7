#include "base/serialize.h"

// The library would check its invariants at every move of a node.
#define JSON_ASSERT(condition)

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace lockstep::serialization {

template <class Value, class Condition>
struct Conversions : nlohmann::adl_serializer<Value, Condition> {};

void write(Node& node, uint64_t value) {
  node = value;
}

/// JSON has no number for infinities and NaN.
void write(Node& node, double value) {
  node = std::isfinite(value) ? Node(value) : Node(fmt::format("{}", value));
}

/// A JSON string must be UTF-8, which names and paths need not be.
void write(Node& node, const std::string& value) {
  if (std::ranges::any_of(value, [](uint8_t byte) { return byte >= 0x80; })) {
    node = Node::binary(Bytes(value.begin(), value.end()));
  } else if (!value.empty()) {
    node = value;
  }
}

void write(Node& node, const Bytes& value) {
  if (!value.empty()) node = Node::binary(value);
}

Node& append(Node& list, size_t size) {
  if (list.is_null()) (list = Node::array()).get_ref<Node::array_t&>().reserve(size);
  return list.get_ref<Node::array_t&>().emplace_back();
}

void read(const Node& node, uint64_t& value) {
  require(node.is_number_unsigned());
  value = node.get<uint64_t>();
}

void read(const Node& node, double& value) {
  require(node.is_number() || node == "inf" || node == "-inf" || node == "nan" || node == "-nan");
  value = node.is_number() ? node.get<double>() : std::stod(node.get<std::string>());
}

void read(const Node& node, std::string& value) {
  value = node.is_string() ? node.get<std::string>() : std::string(as_text(read_value<Bytes>(node)));
}

void read(const Node& node, Bytes& value) {
  if (node.is_binary()) {
    value = node.get_binary();
    return;
  }
  // As text, the library writes binary data as {"bytes": [1, 2]}.
  const Node& list = node.contains("bytes") ? node["bytes"] : node;
  value.resize(size(list));
  for (size_t nth = 0; nth < value.size(); ++nth) read_value(list[nth], value[nth]);
}

size_t size(const Node& list) {
  require(list.is_array() || list.is_null());
  return list.size();
}

const Node& item(const Node& list, size_t nth) {
  require(nth < size(list));
  return list[nth];
}

void require(bool is_well_formed) {
  if (!is_well_formed) fail("it is malformed");
}

namespace {

/// The library's destructor first moves every item to a stack, which takes as long as parsing them.
void empty_lists(Node& node) {
  if (!node.is_array()) return;
  for (Node& item : node.get_ref<Node::array_t&>()) empty_lists(item);
  node.clear();
}

}  // namespace

Bytes encode(Encoding encoding, const std::function<void(Node&)>& write) {
  Node node;
  write(node);
  Bytes bytes;
  if (encoding == Encoding::json) {
    const std::string text = node.dump();
    bytes.assign(text.begin(), text.end());
  } else {
    bytes.reserve(128);  // Enough for a step that matched.
    Node::to_msgpack(node, bytes);
  }
  empty_lists(node);
  return bytes;
}

void decode(ByteView bytes, Encoding encoding, const std::function<void(const Node&)>& read) {
  Node node = encoding == Encoding::message_pack ? Node::from_msgpack(bytes.begin(), bytes.end(), true, false)
                                                 : Node::parse(bytes.begin(), bytes.end(), nullptr, false);
  if (node.is_discarded()) fail("it is damaged or cut short");
  read(node);
  empty_lists(node);
}

}  // namespace lockstep::serialization
