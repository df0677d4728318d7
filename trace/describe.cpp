#include "trace/describe.h"

#include <fmt/core.h>

#include <array>

#include "base/joined.h"
#include "base/names.h"
#include "base/overloaded.h"
#include "trace/marks.h"
#include "trace/shapes.h"

namespace lockstep::trace {
namespace {

std::string describe(const Dim3& size) {
  return fmt::format("{}x{}x{}", size.x, size.y, size.z);
}

std::string describe(const Extent& extent) {
  if (extent.height == 1 && extent.depth == 1) return fmt::format("{} bytes", extent.width);
  return fmt::format("{} bytes x{} x{}", extent.width, extent.height, extent.depth);
}

std::string describe(const Place& place, const Extent& extent) {
  if (place.on_host()) return "host";
  const bool has_gaps = extent.height > 1 && place.row_pitch != extent.width;
  return fmt::format("resource {}+{}{}", place.resource, place.offset,
                     has_gaps ? fmt::format(" (pitch {})", place.row_pitch) : "");
}

std::string describe_tensor_maps(const Launch& launch) {
  if (launch.tensor_maps.empty()) return "";
  return " tensor maps at " +
         joined(launch.tensor_maps, ", ", [](uint32_t at) { return std::to_string(at); });
}

std::string describe_operands(const Operation& operation, const State& state,
                              const std::optional<LaunchWords>& words) {
  return std::visit(
      Overloaded{
          [&](const Launch& launch) {
            const auto [kernel, parameters] =
                words ? *words
                      : LaunchWords{demangle(state.kernel(launch.kernel).name), to_hex(launch.parameters)};
            return fmt::format("{} {}{}{}{}", kernel, describe_geometry(launch),
                               parameters.empty() ? "" : " parameters ", parameters,
                               describe_tensor_maps(launch));
          },
          [](const Copy& copy) {
            return fmt::format("{} from {} to {}", describe(copy.extent), describe(copy.from, copy.extent),
                               describe(copy.to, copy.extent));
          },
          [](const Fill& fill) {
            return fmt::format("{} at {} with 0x{:0{}x}", describe(fill.extent),
                               describe(fill.to, fill.extent), fill.value, 2 * fill.value_size);
          },
          [](const UnmodelledCall&) { return std::string("(not modelled)"); },
      },
      operation);
}

/// What sets a new resource apart from plain memory on device 0.
std::string describe_traits(const Resource& resource, const State& state) {
  std::string text =
      std::array{"", ", host memory", ", managed", ", external"}.at(static_cast<size_t>(resource.memory));
  if (const std::optional<Plane> plane = allocated_plane(resource)) text += ", " + trace::describe(*plane);
  if (resource.device != 0) text += fmt::format(", on device {}", resource.device);
  if (resource.level) text += fmt::format(", level {} of {}", resource.level->index, resource.level->count);
  if (const LiveResource* alias = state.alias_of(resource))
    text += fmt::format(", an alias of buffer {}", alias->resource.id);
  return text;
}

std::string describe_pages(const std::vector<PageChange>& pages, const char* opening = " -> ") {
  std::map<ResourceId, uint64_t> counts;
  for (const PageChange& change : pages) ++counts[change.resource];
  std::string text;
  for (const auto& [resource, count] : counts) {
    text += fmt::format("{}{} page{} of resource {}", text.empty() ? opening : ", ", count,
                        count == 1 ? "" : "s", resource);
  }
  return text;
}

std::string describe_masks(const std::vector<PageChange>& masks) {
  return describe_pages(masks, "; marks what is unwritten in ");
}

std::string describe_marks(const Step& step) {
  return describe_masks(step.unwritten) + (step.varies ? "; varies " + trace::describe(*step.varies) : "") +
         (step.needs_zeros ? fmt::format("; {}", reads_unwritten) : "");
}

}  // namespace

std::string describe(const Variation& variation) {
  return fmt::format("in up to {} byte{}{}", variation.differing_bytes,
                     variation.differing_bytes == 1 ? "" : "s",
                     variation.max_abs ? fmt::format(", by up to {:.3g}", *variation.max_abs) : "");
}

std::string describe(const Resource& resource) {
  if (resource.kind == ResourceKind::variable) {
    return fmt::format("variable {} ({})", resource.id, demangle(resource.name));
  }
  if (resource.kind == ResourceKind::buffer)
    return fmt::format("buffer {} ({} bytes)", resource.id, resource.size);
  const ArrayShape& shape = resource.shape;
  std::string size = std::to_string(shape.width);
  if (shape.height != 0 || shape.depth != 0) size += fmt::format("x{}", shape.rows());
  if (shape.depth != 0) size += fmt::format("x{}", shape.depth);
  return fmt::format("array {} ({} {})", resource.id, size, to_string(shape.format));
}

bool is_readback(const Operation& operation) {
  const auto* copy = std::get_if<Copy>(&operation);
  return copy != nullptr && copy->to.on_host();
}

std::string operation_name(const Operation& operation) {
  if (const auto* call = std::get_if<UnmodelledCall>(&operation)) return call->name;
  if (const auto* copy = std::get_if<Copy>(&operation)) {
    if (copy->from.on_host()) return "upload";
    return is_readback(operation) ? "readback" : "copy";
  }
  return std::holds_alternative<Launch>(operation) ? "launch" : "fill";
}

std::string describe_label(const std::string& label) {
  return label.empty() ? "" : fmt::format(", in \"{}\"", label);
}

std::string explain(const BlindSpot& spot) {
  return fmt::format("the recorder could not follow the program after {}: {}", spot.call, spot.reason);
}

std::string describe_geometry(const Launch& launch) {
  return fmt::format("grid {} block {} shared {}", describe(launch.grid), describe(launch.block),
                     launch.shared_bytes);
}

std::string describe(const Event& event, const State& state, const std::optional<LaunchWords>& words) {
  return std::visit(
      Overloaded{
          [](const Module& loaded) {
            return fmt::format("load module {} ({} bytes)", loaded.id, loaded.image.size);
          },
          [](const UnloadModule& unload) { return fmt::format("unload module {}", unload.id); },
          [](const Kernel& kernel) {
            return fmt::format("kernel {} of module {}: {}", kernel.id, kernel.module, demangle(kernel.name));
          },
          [&](const Resource& resource) {
            const bool has_address = resource.kind != ResourceKind::array;
            return "create " + describe(resource) +
                   (has_address ? fmt::format(" at {:#x}", resource.address) : "") +
                   describe_traits(resource, state);
          },
          [&](const DestroyResource& destroy) {
            return "destroy " + describe(state.live(destroy.id).resource);
          },
          [](const Contents& contents) {
            return "contents" + describe_pages(contents.pages) + describe_masks(contents.unwritten);
          },
          [](const Object& object) {
            return fmt::format("create {} {:#x} on resource {}", object.sampler ? "texture" : "surface",
                               object.handle, object.resource);
          },
          [](const DestroyObject& destroy) { return fmt::format("destroy object {:#x}", destroy.handle); },
          [&](const Step& step) {
            return fmt::format("step {} frame {}{}: {} {}{}", step.number, step.frame,
                               describe_label(step.label), operation_name(step.operation),
                               describe_operands(step.operation, state, words),
                               describe_pages(step.changes)) +
                   describe_marks(step);
          },
          [](const BlindSpot& spot) { return fmt::format("blind spot: {}: {}", spot.call, spot.reason); },
      },
      event);
}

std::string describe(const Call& call) {
  const std::string arguments =
      joined(call.arguments, ", ", [](uint64_t word) { return fmt::format("{:#x}", word); });
  return fmt::format("{:.6f} thread {} {}({}) = {}", static_cast<double>(call.time_ns) / 1e9, call.thread,
                     call.name, arguments, call.result);
}

std::string to_hex(ByteView bytes) {
  return joined(bytes, "", [](uint8_t byte) { return fmt::format("{:02x}", byte); });
}

}  // namespace lockstep::trace
