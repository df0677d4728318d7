#include "tools/explain/place.h"

#include "replay/check/targets.h"
#include "replay/memory/boxes.h"
#include "tools/explain/log.h"
#include "trace/describe.h"

namespace lockstep::explainer {
namespace {

using compare::Difference;
using image::Element;

/// A layout, and the byte of the resource at which it starts.
struct View {
  uint64_t offset = 0;
  image::Layout layout;

  bool holds(uint64_t byte) const {
    return byte - offset < layout.bytes() && (byte - offset) % layout.pitch() < layout.row_bytes();
  }
  bool holds(const compare::Position& at) const {
    return at.x < layout.width && at.y < layout.height && at.z < layout.depth;
  }
};

/// All that is known of the resource's type, the most trusted first.
std::vector<View> views_of(Stage& stage, const trace::Resource& resource, const compare::StepResult* finding,
                           const compare::Policy& policy) {
  std::vector<View> views;
  if (const auto layout = replay::start_of(resource).layout) return {{0, *layout}};
  if (finding != nullptr) {
    for (const Difference& difference : finding->differences) {
      if (difference.resource == resource.id && difference.layout)
        views.push_back({difference.offset, *difference.layout});
    }
  }
  const compare::Target target = replay::target_of(stage.step(), resource.id, stage.state());
  for (const compare::RuleMatch& match : match_rules(policy, target)) {
    if (match.problem.empty()) views.push_back({match.offset, match.layout});
  }
  for (const trace::Object* object : stage.state().objects_of(resource.id)) {
    const std::optional<replay::Pointee> texture = replay::locate(object->handle, stage.state());
    if (texture && texture->layout) views.push_back({texture->offset, *texture->layout});
  }
  const std::map<uint32_t, std::string> types = stage.replica().facts.stored_types(stage.kernel());
  for (const compare::ParameterPointer& pointer : target.pointers) {
    const auto element =
        types.contains(pointer.offset) ? image::parse_element(types.at(pointer.offset)) : std::nullopt;
    if (!element) continue;
    const uint64_t bytes = target.bound_after(pointer.target) - pointer.target;
    views.push_back({pointer.target, {.element = *element, .width = bytes / element_bytes(*element)}});
  }
  return views;
}

/// The word of a packed format is one value.
Element value_type(const image::Layout& layout) {
  return layout.element == Element::unorm10 ? Element::u32 : layout.element;
}

Place place_of_byte(const trace::Resource& resource, const std::vector<View>& views, uint64_t byte) {
  Place place{
      .resource = resource.id, .label = describe(resource), .offset = round_down(byte, 4), .byte = byte};
  const auto view = std::ranges::find_if(views, [&](const View& one) { return one.holds(byte); });
  if (view != views.end()) {
    const image::Layout& layout = view->layout;
    const uint64_t row = (byte - view->offset) / layout.pitch();
    const uint64_t in_row = (byte - view->offset) % layout.pitch();
    place.element = value_type(layout);
    place.offset = byte - in_row % element_bytes(place.element);
    place.channel = in_row % layout.pixel_bytes() / element_bytes(place.element);
    if (layout.rows() > 1 || resource.kind == trace::ResourceKind::array)
      place.pixel = {in_row / layout.pixel_bytes(), row % layout.height, row / layout.height};
  } else if (place.offset + 4 > resource.size) {
    place.element = Element::u8;
    place.offset = byte;
  }
  place.size = element_bytes(place.element);
  return place;
}

const Difference* first_difference(const compare::StepResult* finding, const Question& question) {
  if (finding == nullptr) return nullptr;
  const auto found = std::ranges::find_if(finding->differences, [&](const Difference& difference) {
    return question.resource == 0 || difference.resource == question.resource;
  });
  return found == finding->differences.end() ? nullptr : &*found;
}

uint64_t byte_of(const Difference& difference, const compare::WorstPixel& worst) {
  const image::Layout& layout = *difference.layout;
  const uint64_t in_pixel =
      layout.element == Element::unorm10 ? 0 : uint64_t{worst.channel} * element_bytes(layout.element);
  return difference.offset + layout.offset(worst.at.x, worst.at.y, worst.at.z) + in_pixel;
}

}  // namespace

std::optional<Place> choose_place(Stage& stage, const Question& question, const compare::StepResult* finding,
                                  const compare::Policy& policy) {
  const Difference* difference = first_difference(finding, question);
  const trace::Step& step = stage.step();
  const bool names_place = question.at || question.byte;
  if (difference == nullptr && !names_place) return std::nullopt;
  if (difference == nullptr && question.resource == 0 && step.changes.empty())
    fail("step {} changes no memory; --resource says where to look", step.number);
  const trace::ResourceId id = question.resource != 0  ? question.resource
                               : difference != nullptr ? difference->resource
                                                       : step.changes.front().resource;
  if (!stage.state().resources().contains(id)) fail("there is no resource {} at step {}", id, step.number);
  const trace::Resource& resource = stage.state().live(id).resource;
  const std::vector<View> views = views_of(stage, resource, finding, policy);

  if (question.byte) {
    if (*question.byte >= resource.size) fail("{} has no byte {}", describe(resource), *question.byte);
    return place_of_byte(resource, views, *question.byte);
  }
  if (const auto& at = question.at) {
    const auto view = std::ranges::find_if(views, [&](const View& one) { return one.holds(*at); });
    if (view == views.end()) {
      fail("{} has no pixel ({}, {}, {}){}", describe(resource), at->x, at->y, at->z,
           resource.kind == trace::ResourceKind::array ? "" : "; give it a shape in a policy, or use --byte");
    }
    Place place = place_of_byte(resource, {*view}, view->offset + view->layout.offset(at->x, at->y, at->z));
    place.size = view->layout.pixel_bytes();
    return place;
  }
  if (difference->layout && difference->metrics && !difference->metrics->worst.empty())
    return place_of_byte(resource, {{difference->offset, *difference->layout}},
                         byte_of(*difference, difference->metrics->worst.front()));
  if (difference->differing_bytes != 0) return place_of_byte(resource, views, difference->first_byte);
  Place page = place_of_byte(resource, {}, difference->first_byte);
  if (!views.empty()) page.element = value_type(views.front().layout);
  page.size = std::min(trace::page_size, resource.size - page.offset);
  if (page.size % element_bytes(page.element) != 0) page.element = Element::u8;
  return page;
}

Place narrow(const Place& place, const Sample& expected, const Sample& actual) {
  Place part = place;
  part.size = element_bytes(place.element);
  Place worst = part;
  double largest = 0;
  for (; part.offset < place.offset + place.size;
       part.offset += part.size, part.channel += part.pixel ? 1 : 0) {
    const Value one = expected.at(part);
    const Value other = actual.at(part);
    if (distance(one, other) <= largest) continue;
    largest = distance(one, other);
    worst = part;
    worst.byte = part.offset + (std::ranges::mismatch(one.bits, other.bits).in1 - one.bits.begin());
  }
  return worst;
}

std::optional<Value> reported_value(const compare::StepResult& finding, const Place& place) {
  for (const Difference& difference : finding.differences) {
    if (difference.resource != place.resource || !difference.metrics || !difference.layout ||
        difference.layout->element != place.element)
      continue;
    for (const compare::WorstPixel& worst : difference.metrics->worst) {
      if (byte_of(difference, worst) == place.offset)
        return value_of(
            {.bytes = static_cast<uint8_t>(element_bytes(place.element)), .element = place.element},
            worst.actual_bits);
    }
  }
  return std::nullopt;
}

}  // namespace lockstep::explainer
