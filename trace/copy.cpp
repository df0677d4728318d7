#include "trace/copy.h"

namespace lockstep::trace {

std::vector<Hash> pages_needed(const Event& event, Goldens goldens) {
  std::vector<Hash> pages;
  const auto add = [&](const std::vector<PageChange>& changes) {
    for (const PageChange& change : changes) pages.push_back(change.hash);
  };
  if (const auto* loaded = std::get_if<Module>(&event)) pages = loaded->image.pages;
  if (const auto* contents = std::get_if<Contents>(&event)) {
    add(contents->pages);
    add(contents->unwritten);
  }
  if (const auto* step = std::get_if<Step>(&event)) {
    if (const auto* copy = std::get_if<Copy>(&step->operation)) pages = copy->host_data.pages;
    if (goldens == Goldens::steps) add(step->changes);
    add(step->unwritten);
  }
  return pages;
}

void copy_event(const Reader& from, const Event& event, Writer& to) {
  for (const Hash& hash : pages_needed(event, Goldens::steps)) {
    if (!to.has_page(hash) && from.has_page(hash)) to.put_stored_page(from.stored_page(hash));
  }
  to.append(event);
}

void copy_calls(const Reader& from, Writer& to) {
  from.for_each_call([&](const Call& call) { to.log(call); });
}

}  // namespace lockstep::trace
