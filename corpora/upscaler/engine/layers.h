#pragma once

// What the C++ and the HIP engine share: the run that they take over, and its inputs and outputs.

#include <lockstep/native_engine.h>

#include <cstring>

#include "fused_layers.h"

namespace lockstep::corpus::upscaler {

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
inline constexpr const char* kLayerLaunches[] = {"dense_layer", "dense_layer", nullptr};

/// Maps the features, the weights and the answers. The hidden layer is left out: it never reaches memory.
/// `where` is LOCKSTEP_DEVICE or 0. Returns why the run is not the network, or null.
inline const char* map_layers(lockstep_run* run, uint32_t where, FusedLayers& fused) {
  if (run->step_count != 2 || run->steps[0].parameter_bytes != sizeof(DenseLayer))
    return "these are not the upscaler's layers";
  DenseLayer first;
  DenseLayer second;
  std::memcpy(&first, run->steps[0].parameters, sizeof first);
  std::memcpy(&second, run->steps[1].parameters, sizeof second);
  if (first.outputs != kFeatures || second.outputs != kAnswers || second.input != first.output ||
      second.rows != first.rows || second.bias != 0)
    return "the layers have another shape";

  const auto halves = [&](uint64_t address, uint64_t count, uint32_t use) -> uint64_t {
    const lockstep_memory* memory = run->map(run, address, count * sizeof(uint16_t), use | where);
    return memory == nullptr ? 0 : reinterpret_cast<uintptr_t>(memory->data);
  };
  fused = {halves(first.input, uint64_t{first.rows} * kFeatures, LOCKSTEP_INPUT),
           halves(first.weights, uint64_t{kFeatures} * kFeatures, LOCKSTEP_INPUT),
           halves(first.bias, kFeatures, LOCKSTEP_INPUT),
           halves(second.weights, uint64_t{kAnswers} * kFeatures, LOCKSTEP_INPUT),
           halves(second.output, uint64_t{first.rows} * kAnswers, LOCKSTEP_OUTPUT),
           first.rows};
  // Once one map() has failed, all later ones do.
  return fused.answers == 0 ? "its memory is not there" : nullptr;
}

}  // namespace lockstep::corpus::upscaler
