#include "base/serialize.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace lockstep::json_node {

using nlohmann::json;

void write(json& node, uint64_t value) {
  node = value;
}

/// JSON has no number for infinities and NaN.
void write(json& node, double value) {
  node = std::isfinite(value) ? json(value) : json(fmt::format("{}", value));
}

/// A JSON string must be UTF-8, which names and paths need not be.
void write(json& node, const std::string& value) {
  if (std::ranges::any_of(value, [](uint8_t byte) { return byte >= 0x80; })) {
    node = json::binary(Bytes(value.begin(), value.end()));
  } else if (!value.empty()) {
    node = value;
  }
}

void write(json& node, const Bytes& value) {
  if (!value.empty()) node = json::binary(value);
}

json& append(json& list, size_t size) {
  if (list.is_null()) (list = json::array()).get_ref<json::array_t&>().reserve(size);
  return list.get_ref<json::array_t&>().emplace_back();
}

void read(const json& node, uint64_t& value) {
  require(node.is_number_unsigned());
  value = node.get<uint64_t>();
}

void read(const json& node, double& value) {
  require(node.is_number() || node == "inf" || node == "-inf" || node == "nan" || node == "-nan");
  value = node.is_number() ? node.get<double>() : std::stod(node.get<std::string>());
}

void read(const json& node, std::string& value) {
  value = node.is_string() ? node.get<std::string>() : std::string(as_text(read_json<Bytes>(node)));
}

void read(const json& node, Bytes& value) {
  if (node.is_binary()) {
    value = node.get_binary();
    return;
  }
  // As text, the library writes binary data as {"bytes": [1, 2]}.
  const json& list = node.contains("bytes") ? node["bytes"] : node;
  value.resize(size(list));
  for (size_t nth = 0; nth < value.size(); ++nth) read_json(list[nth], value[nth]);
}

size_t size(const json& list) {
  require(list.is_array() || list.is_null());
  return list.size();
}

const json& item(const json& list, size_t nth) {
  require(nth < size(list));
  return list[nth];
}

void require(bool is_well_formed) {
  if (!is_well_formed) fail("it is malformed");
}

Bytes pack(const std::function<void(json&)>& write) {
  json node;
  write(node);
  return json::to_msgpack(node);
}

void unpack(ByteView bytes, const std::function<void(const json&)>& read) {
  const json node = json::from_msgpack(bytes.begin(), bytes.end(), true, false);
  if (node.is_discarded()) fail("a message is damaged or cut short");
  read(node);
}

}  // namespace lockstep::json_node
