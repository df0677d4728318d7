#pragma once

// Values as bytes, between two runs of one build. A struct that is not trivially copyable lists its members
// in a function `fields(archive, value)` of its own namespace, which serves both ways. So does one that holds
// a bool or an optional and is read from a file, since not all bytes are values of those.

#include <cstring>
#include <type_traits>

#include "base/bytes.h"
#include "base/error.h"

namespace lockstep {

template <bool reading>
struct Archive {
  std::conditional_t<reading, ByteView, Bytes> bytes;

  template <class Value>
  static constexpr bool is_plain =
      std::is_trivially_copyable_v<Value> && !requires(Archive & archive, Value& value) {
    fields(archive, value);
  };

  template <class... Values>
  void operator()(Values&... values) {
    (one(values), ...);
  }

  template <class Value>
  void one(Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      uint8_t byte = value;
      one(byte);
      value = byte != 0;
    } else if constexpr (requires { value.has_value(); }) {
      bool present = value.has_value();
      one(present);
      if (present) one(value ? *value : value.emplace());
    } else if constexpr (is_plain<Value>) {
      transfer(&value, sizeof value);
    } else if constexpr (requires { value.resize(0); }) {
      auto size = static_cast<uint32_t>(value.size());
      one(size);
      if constexpr (is_plain<typename Value::value_type>) {
        require(size * sizeof value[0]);
        value.resize(size);
        if (size != 0) transfer(value.data(), size * sizeof value[0]);
      } else {
        // Room is made item by item, so that a count alone claims none.
        if constexpr (reading) value.clear();
        for (uint32_t nth = 0; nth < size; ++nth) one(reading ? value.emplace_back() : value[nth]);
      }
    } else if constexpr (requires { typename Value::key_type; }) {
      std::vector<typename Value::key_type> items(value.begin(), value.end());
      one(items);
      value.insert(items.begin(), items.end());
    } else {
      fields(*this, value);
    }
  }

  void require(size_t size) const {
    if (reading && size > bytes.size()) fail("a message is cut short");
  }

  void transfer(void* value, size_t size) {
    require(size);
    if constexpr (reading) {
      std::memcpy(value, bytes.data(), size);
      bytes = bytes.subspan(size);
    } else {
      bytes.resize(bytes.size() + size);
      std::memcpy(&bytes[bytes.size() - size], value, size);
    }
  }
};

template <class Value>
Bytes to_archive(Value value) {
  Archive<false> archive;
  archive(value);
  return std::move(archive.bytes);
}

template <class Value>
Value from_archive(ByteView bytes) {
  Value value;
  Archive<true>{bytes}(value);
  return value;
}

}  // namespace lockstep
