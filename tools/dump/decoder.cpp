#include "tools/dump/decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "replay/memory/boxes.h"
#include "trace/describe.h"

namespace lockstep::tools {

std::pair<const module::ptx::Module*, const module::ptx::Function*> LaunchDecoder::code(
    const trace::Kernel& kernel) {
  const module::PointerUse* use = facts_.of_module(kernel.module);
  const module::ptx::Function* function = use != nullptr ? use->syntax().find_function(kernel.name) : nullptr;
  if (function == nullptr || !function->is_kernel) return {};
  return {&use->syntax(), function};
}

const ParameterTypes& LaunchDecoder::types(const trace::Kernel& kernel) {
  if (const auto known = types_.find(kernel.id); known != types_.end()) return known->second;
  const module::ptx::Function* declared = code(kernel).second;
  return types_.try_emplace(kernel.id, kernel, declared, facts_.of_kernel(kernel)).first->second;
}

std::map<uint32_t, Pointer> LaunchDecoder::pointers(const trace::Launch& launch, uint64_t step) {
  const module::KernelUse* use = facts_.of_kernel(state_.kernel(launch.kernel));
  const replay::Parameters parameters =
      relocate_parameters(launch.parameters, use, state_, replay::Relocation(), launch.tensor_maps);
  std::map<uint32_t, Pointer> found;
  for (const replay::Reference& reference : parameters.references) {
    if (!state_.resources().contains(reference.resource)) continue;  // An object may outlive it.
    Pointer pointer{reference};
    if (reference.handle) {
      pointer.kind =
          state_.objects().at(*reference.handle).sampler ? Field::Kind::texture : Field::Kind::surface;
    } else {
      if (std::ranges::count(launch.tensor_maps, reference.offset) != 0)
        pointer.kind = Field::Kind::tensor_map;
      pointer.plane = shapes_.at(state_.live(reference.resource).resource, reference.target, step);
    }
    found.emplace(reference.offset, pointer);
  }
  return found;
}

std::string LaunchDecoder::describe(const Pointer& pointer) const {
  const trace::Resource& resource = state_.live(pointer.resource).resource;
  const std::string whole = trace::describe(resource);
  const size_t opening = whole.find(" (");
  std::string details = whole.substr(opening + 2, whole.size() - opening - 3);
  if (pointer.plane) {
    trace::Plane plane = *pointer.plane;
    if (plane.offset == pointer.target) plane.offset = 0;
    details = trace::describe(plane);
  } else if (pointer.handle && resource.kind != trace::ResourceKind::array) {
    const image::Layout layout = *replay::locate(*pointer.handle, state_)->layout;
    details = to_string(layout) +
              (layout.pitch() == layout.row_bytes() ? "" : fmt::format(", pitch {}", layout.pitch()));
  } else if (pointer.target != 0) {
    details = "of " + details;
  }
  const char* object = pointer.kind == Field::Kind::texture      ? "texture of "
                       : pointer.kind == Field::Kind::surface    ? "surface of "
                       : pointer.kind == Field::Kind::tensor_map ? "tensor map of "
                                                                 : "";
  return fmt::format("{}{}{} ({})", object, whole.substr(0, opening),
                     pointer.target == 0 ? "" : fmt::format(" + {}", pointer.target), details);
}

std::vector<Argument> LaunchDecoder::decode(const trace::Launch& launch, uint64_t step) {
  const ParameterTypes& known = types(state_.kernel(launch.kernel));
  const std::map<uint32_t, Pointer> by_offset = pointers(launch, step);
  std::map<uint32_t, Field::Kind> kinds;
  for (const auto& [offset, pointer] : by_offset) kinds[offset] = pointer.kind;
  std::vector<Argument> arguments;
  for (const Field& field : known.fields(kinds, {&launch.parameters, 1})) {
    const auto pointer = by_offset.find(field.offset);
    if (pointer != by_offset.end() && pointer->second.kind == field.kind) {
      arguments.push_back({field, pointer->second, describe(pointer->second)});
    } else {
      arguments.push_back({field, std::nullopt, describe_value(field, launch.parameters)});
    }
  }
  return arguments;
}

}  // namespace lockstep::tools
