#pragma once

// Reading a TOML file that a user typed, with errors that name the line and the key. toml++ is slow to
// compile, so few files should include this.

#include <toml++/toml.h>

#include <cfloat>
#include <filesystem>
#include <functional>

#include "base/error.h"
#include "base/names.h"
#include "base/range.h"

namespace lockstep::compare {

/// An error whose message lacks only the file's name.
struct Mistake : std::runtime_error {
  Mistake(const toml::source_region& where, const std::string& what)
      : std::runtime_error(fmt::format("{}: {}", where.begin.line, printable(what))) {}
};

/// Parses the text and hands it to `read`. Throws an Error that starts "FILE:LINE: ".
void read_toml(std::string_view text, const std::string& file,
               const std::function<void(const toml::table&)>& read);

void allow_keys(const toml::table& table, const std::vector<std::string_view>& known);

/// A value, with the key to blame. It is false if the key is absent.
struct Value {
  const toml::node* node = nullptr;
  std::string_view key;

  explicit operator bool() const { return node != nullptr; }
  [[noreturn]] void must(const std::string& what) const {
    throw Mistake(node->source(), fmt::format("'{}' must {}", key, what));
  }

  bool flag() const {
    if (!node->is_boolean()) must("be true or false");
    return node->as_boolean()->get();
  }

  std::string text() const {
    if (!node->is_string() || node->as_string()->get().empty()) must("be a string that is not empty");
    if (node->as_string()->get().find('\0') != std::string::npos) must("not hold a NUL");
    return node->as_string()->get();
  }

  /// A relative one counts from `folder`.
  std::filesystem::path path(const std::filesystem::path& folder) const;

  uint64_t integer(int64_t lowest, int64_t highest) const {
    if (!node->is_integer() || node->as_integer()->get() < lowest || node->as_integer()->get() > highest) {
      must(fmt::format("be an integer from {} to {}", lowest, highest));
    }
    return node->as_integer()->get();
  }

  double number(double lowest, double highest) const {
    double value = std::numeric_limits<double>::quiet_NaN();
    if (node->is_integer()) value = static_cast<double>(node->as_integer()->get());
    if (node->is_floating_point()) value = node->as_floating_point()->get();
    if (value >= lowest && value <= highest) return value;
    if (lowest == -DBL_MAX) must("be a finite number");
    if (highest == DBL_MAX) must(lowest > 0 ? "be a finite number above 0" : "be a finite number, 0 or more");
    if (highest < 1) must("be a fraction from 0 to under 1: write 2.5% as 0.025");
    must(fmt::format("be a number from {} to {}", lowest, highest));
  }

  Range range() const {
    if (node->is_integer()) return {integer(1, INT64_MAX), integer(1, INT64_MAX)};
    if (!node->is_string()) must(R"(be a number, or a range such as "2:5", "2:" or ":5")");
    try {
      return parse_range(text());
    } catch (const Error& error) {
      must(fmt::format("be a range: {}", error.what()));
    }
  }

  /// One item may stand for a list of one.
  std::vector<Value> items() const {
    if (node == nullptr) return {};
    if (!node->is_array()) return {*this};
    std::vector<Value> values;
    for (const toml::node& item : *node->as_array()) values.push_back({&item, key});
    if (values.empty()) must("not be an empty list");
    return values;
  }

  void expect_table(const std::vector<std::string_view>& keys, std::string_view example) const {
    if (!node->is_table()) must(fmt::format("be a table, as in {}", example));
    allow_keys(*node->as_table(), keys);
  }

  Value operator[](std::string_view name) const { return {node->as_table()->get(name), name}; }

  Value required(std::string_view name) const {
    if (!(*this)[name]) must(fmt::format("have '{}'", name));
    return (*this)[name];
  }

  void exclude(std::string_view one, std::initializer_list<std::string_view> others) const {
    for (const std::string_view other : others) {
      if ((*this)[one] && (*this)[other]) (*this)[other].must(fmt::format("not be given with '{}'", one));
    }
  }
};

}  // namespace lockstep::compare
