#pragma once

// Any aggregate as JSON or MessagePack, with no list of its fields. A struct is the array of its members in
// order, so only a build with the same structs can read it back.
//
// Members may be numbers, enums, strings, paths, durations, optionals, variants, pairs, arrays, vectors,
// sets, maps and other aggregates. A struct with base classes names them in `using Bases = std::tuple<...>`,
// and has no members of its own.
//
// Reading throws an Error for input of another shape, and allocates only for items that are there. It does
// not check that an enum has a named value.

#include <boost/pfr/core.hpp>
#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <variant>

#include "base/bytes.h"

namespace lockstep {

enum class Encoding : uint8_t { message_pack, json };

/// A tuple of references to the members of a pair, an array, an aggregate, or a class that lists its own.
template <class Value>
auto members_of(Value& value) {
  if constexpr (requires { std::tuple_size<std::remove_const_t<Value>>::value; }) {
    return std::apply([](auto&... member) { return std::tie(member...); }, value);
  } else if constexpr (requires { value.members(value); }) {
    return value.members(value);
  } else if constexpr (requires { typename Value::Bases; }) {
    return [&]<class... Base>(std::tuple<Base...>*) {
      static_assert(sizeof(Value) <= (sizeof(Base) + ...), "declare members in one of the Bases");
      return std::tie(static_cast<std::conditional_t<std::is_const_v<Value>, const Base, Base>&>(value)...);
    }(static_cast<typename Value::Bases*>(nullptr));
  } else {
    return boost::pfr::structure_tie(value);
  }
}

// Some files are compiled without optimisation, and the linker keeps any one copy of a template. A slow copy
// here makes a replay of small steps three times slower. So Node is a type that no other file uses, and the
// templates below are static.
namespace serialization {

template <class Value, class>
struct Conversions;
using Node = nlohmann::basic_json<std::map, std::vector, std::string, bool, int64_t, uint64_t, double,
                                  std::allocator, Conversions>;

// These need <nlohmann/json.hpp>, which is slow to compile. Null stands for an empty string or list.

void write(Node& node, uint64_t value);
void write(Node& node, double value);
void write(Node& node, const std::string& value);
void write(Node& node, const Bytes& value);
/// Adds an item to a list that will have `size` of them.
Node& append(Node& list, size_t size);

void read(const Node& node, uint64_t& value);
void read(const Node& node, double& value);
void read(const Node& node, std::string& value);
void read(const Node& node, Bytes& value);
size_t size(const Node& list);
const Node& item(const Node& list, size_t nth);
void require(bool is_well_formed);

Bytes encode(Encoding encoding, const std::function<void(Node&)>& write);
void decode(ByteView bytes, Encoding encoding, const std::function<void(const Node&)>& read);

template <class Value, class... Choices>
concept OneOf = (std::same_as<Value, Choices> || ...);

/// `node` must be null.
template <class Value>
static void write_value(Node& node, const Value& value) {
  const auto write_all = [&](const auto&... items) {
    (write_value(append(node, sizeof...(items)), items), ...);
  };
  if constexpr (OneOf<Value, double, std::string, Bytes>) {
    write(node, value);
  } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    write(node, static_cast<uint64_t>(value));
  } else if constexpr (OneOf<Value, float>) {
    write(node, double{value});
  } else if constexpr (OneOf<Value, std::filesystem::path>) {
    write(node, value.string());
  } else if constexpr (requires { typename Value::period; }) {
    write_value(node, value.count());
  } else if constexpr (requires { value.has_value(); }) {
    if (value) write_all(*value);
  } else if constexpr (requires { value.valueless_by_exception(); }) {
    std::visit([&](const auto& held) { write_all(value.index(), held); }, value);
  } else if constexpr (requires { typename Value::allocator_type; }) {
    for (const auto& element : value) write_value(append(node, value.size()), element);
  } else {
    std::apply(write_all, members_of(value));
  }
}

template <class Value>
static void read_value(const Node& node, Value& value);

template <class Value>
static Value read_value(const Node& node) {
  Value value{};
  read_value(node, value);
  return value;
}

template <class Value>
static void read_value(const Node& node, Value& value) {
  const auto read_all = [&](auto&... items) {
    require(size(node) == sizeof...(items));
    [[maybe_unused]] size_t nth = 0;
    (read_value(item(node, nth++), items), ...);
  };
  if constexpr (OneOf<Value, uint64_t, double, std::string, Bytes>) {
    read(node, value);
  } else if constexpr (std::is_integral_v<Value>) {
    const auto wide = read_value<uint64_t>(node);
    value = static_cast<Value>(wide);
    require(static_cast<uint64_t>(value) == wide);
  } else if constexpr (std::is_enum_v<Value>) {
    value = Value{read_value<std::underlying_type_t<Value>>(node)};
  } else if constexpr (OneOf<Value, float>) {
    value = static_cast<float>(read_value<double>(node));
  } else if constexpr (OneOf<Value, std::filesystem::path>) {
    value = read_value<std::string>(node);
  } else if constexpr (requires { typename Value::period; }) {
    value = Value(read_value<typename Value::rep>(node));
  } else if constexpr (requires { value.has_value(); }) {
    value.reset();
    if (size(node) != 0) read_all(value.emplace());
  } else if constexpr (requires { value.valueless_by_exception(); }) {
    auto index = read_value<size_t>(item(node, 0));
    [&]<size_t... choices>(std::index_sequence<choices...>) {
      require(((index == choices && (read_all(index, value.template emplace<choices>()), true)) || ...));
    }
    (std::make_index_sequence<std::variant_size_v<Value>>());
  } else if constexpr (requires { typename Value::allocator_type; }) {
    value.clear();
    for (size_t nth = 0; nth < size(node); ++nth) {
      if constexpr (requires { typename Value::mapped_type; }) {
        value.insert(
            read_value<std::pair<typename Value::key_type, typename Value::mapped_type>>(item(node, nth)));
      } else {
        value.insert(value.end(), read_value<typename Value::value_type>(item(node, nth)));
      }
    }
  } else {
    std::apply(read_all, members_of(value));
  }
}

}  // namespace serialization

template <class Value>
static Bytes serialize(const Value& value, Encoding encoding = Encoding::message_pack) {
  return serialization::encode(encoding,
                               [&](serialization::Node& node) { serialization::write_value(node, value); });
}

/// Nothing here limits how deep the input nests: see base/nesting.h for text from a file.
template <class Value>
static Value deserialize(ByteView bytes, Encoding encoding = Encoding::message_pack) {
  Value value{};
  serialization::decode(bytes, encoding,
                        [&](const serialization::Node& node) { serialization::read_value(node, value); });
  return value;
}

}  // namespace lockstep
