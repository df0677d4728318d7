#include "base/serialize.h"

#include <chrono>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/hash.h"
#include "tests/support/catch.h"

namespace lockstep::test {
namespace {

enum class Colour : uint8_t { red, green };

struct Nothing {
  bool operator==(const Nothing&) const = default;
};

struct Sample {
  bool flag = true;
  int32_t number = 0;
  Colour colour = Colour::red;
  std::string text = "not empty";
  std::filesystem::path path;
  std::chrono::milliseconds time{};
  std::optional<std::string> maybe;
  std::vector<std::variant<Nothing, Hash, std::string>> choices;
  std::map<std::string, std::set<uint64_t>> table;
  std::array<float, 2> floats{};
  std::vector<double> doubles = {1};
  Bytes bytes;

  bool operator==(const Sample&) const = default;
};

template <class Value>
Value through_text(const Value& value) {
  return deserialize<Value>(serialize(value, Encoding::json), Encoding::json);
}

template <class Value>
Value parse(std::string_view text) {
  return deserialize<Value>(as_bytes(text), Encoding::json);
}

TEST_CASE("an aggregate comes back from MessagePack and from JSON text") {
  const Sample sample{false,
                      -7,
                      Colour::green,
                      "",
                      "caf\xe9/\xff",
                      std::chrono::milliseconds(1500),
                      "",
                      {Nothing{}, Hash{UINT64_MAX, 1}, "x"},
                      {{"a", {1, 2}}, {"", {}}},
                      {0.1F, -2},
                      {INFINITY, -INFINITY, 0.1, 5e-324},
                      {0, 255}};
  for (const Sample& value : {sample, Sample()}) {
    CHECK(deserialize<Sample>(serialize(value)) == value);
    CHECK(through_text(value) == value);
  }
  CHECK(std::isnan(through_text(double{NAN})));
}

TEST_CASE("a count in a message claims no memory") {
  CHECK_THROWS_WITH(deserialize<std::vector<std::vector<std::string>>>(Bytes{0xdd, 255, 255, 255, 255}),
                    contains("cut short"));
  CHECK_THROWS_WITH(deserialize<Bytes>(Bytes{0xc6, 255, 255, 255, 255}), contains("cut short"));
  CHECK_THROWS_AS(deserialize<std::vector<Sample>>(serialize(std::vector<int>(1000))), Error);
}

TEST_CASE("a value of another shape is refused") {
  using Choice = std::variant<int, double>;
  CHECK_THROWS_AS(parse<bool>("7"), Error);
  CHECK_THROWS_AS(parse<Colour>("256"), Error);
  CHECK_THROWS_AS(parse<double>("\"many\""), Error);
  CHECK_THROWS_AS(parse<std::string>("1"), Error);
  CHECK_THROWS_AS(parse<Hash>("[1, 2, 3]"), Error);
  CHECK_THROWS_AS(parse<Choice>("[2, 0]"), Error);
  CHECK_THROWS_AS(parse<Choice>("[]"), Error);
}

}  // namespace
}  // namespace lockstep::test
