#include "tools/gate/state.h"

#include <functional>
#include <nlohmann/json.hpp>

#include "tests/support/catch.h"

namespace lockstep::test {
namespace {

using compare::Difference;
using replay::Result;

TEST_CASE("a shard's state that no run could give is refused, though its checksum is right") {
  const auto decode = [](const std::function<void(gate::Share&, Result&, Difference&)>& change) {
    gate::Share share{.positions = {0}, .margins = {{}}};
    Result& result = share.result.runs.emplace_back().result;
    result.grid = {{{"k"}}, {{}}};
    change(share, result, result.mismatches.emplace_back().differences.emplace_back());
    return gate::decode_share(nlohmann::json::parse(gate::encode_share(share)));
  };
  CHECK(decode([](auto&, Result& result, auto&) { result.skipped = 7; }).result.runs.at(0).result.skipped ==
        7);
  const std::function<void(gate::Share&, Result&, Difference&)> changes[] = {
      [](gate::Share& share, Result&, Difference&) { share.margins.clear(); },
      [](gate::Share& share, Result&, Difference&) {
        share.result.shard = {1, 0};
      },
      [](gate::Share&, Result& result, Difference&) { result.grid.frames_per_column = 0; },
      [](gate::Share&, Result& result, Difference&) { result.grid.cells[0].row = 1; },
      [](gate::Share&, Result& result, Difference&) { result.mode = compare::Mode{2}; },
      [](gate::Share&, Result& result, Difference&) { result.mismatches[0].status = compare::Status{9}; },
      [](gate::Share&, Result& result, Difference&) {
        result.mismatches[0].operation = compare::Operation{9};
      },
      [](gate::Share& share, Result&, Difference&) {
        share.result.runs[0].worse = {{"k", gate::Figure{99}}};
      },
      [](gate::Share&, Result&, Difference& difference) { difference.layout = {image::Element{99}}; },
      [](gate::Share&, Result&, Difference& difference) { difference.metrics = compare::Metrics(); },
      [](gate::Share&, Result&, Difference& difference) {
        difference.layout = image::Layout();
        difference.metrics = {.worst = {{.channel = 1}}};
      },
  };
  for (const auto& change : changes) CHECK_THROWS_WITH(decode(change), contains("malformed"));
}

}  // namespace
}  // namespace lockstep::test
