#include "replay/check/bad_texels.h"

#include "replay/memory/boxes.h"
#include "trace/describe.h"

namespace lockstep::replay {

void add_bad_texels(engine::Engine& engine, const trace::State& state, compare::StepResult& result) {
  for (const auto& [id, bad] : engine.take_bad_texels()) {
    const trace::Resource& array = state.live(id).resource;
    const uint64_t texel_bytes = array.shape.format.bytes();
    compare::Difference difference{.resource = id,
                                   .label = describe(array),
                                   .first_byte = bad.first * texel_bytes,
                                   .differing_bytes = bad.count * texel_bytes,
                                   .pixel = pixel_grid(array, state)->pixel_at(bad.first * texel_bytes),
                                   .differing_pixels = bad.count};
    difference.violations.push_back({"backing", fmt::format("in the engine's backing, {} is no code of {}",
                                                            bad.channel, to_string(array.shape.format))});
    result.differences.insert(result.differences.begin(), std::move(difference));
    result.status = compare::Status::differed;
    result.source = compare::ErrorSource::unknown;
    result.reason.clear();
  }
}

}  // namespace lockstep::replay
