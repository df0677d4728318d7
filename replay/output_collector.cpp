#include "replay/output_collector.h"

#include <algorithm>

#include "trace/describe.h"

namespace lockstep::replay {

Hash OutputCollector::send_once(ByteView page, const Send& send) {
  const Hash hash = trace::hash_page(page);
  if (is_new(hash)) {
    sent_.insert(hash);
    send(page);
  }
  return hash;
}

Bytes OutputCollector::read_page(const trace::LiveResource& live, uint32_t index, bool differs) {
  const trace::Resource& resource = live.resource;
  const bool relocated = resource.kind != trace::ResourceKind::array && !relocation_.empty();
  const uint64_t first = uint64_t{index} * trace::page_size;
  const auto [start, end] = bounds_of_pages(resource, index, index + uint64_t{1}, relocated);
  Bytes bytes(end - start);
  engine_.read(resource.id, start, bytes);
  const ByteView page =
      ByteView(bytes).subspan(first - start, std::min(trace::page_size, resource.size - first));
  // Data that looks like one of the engine's addresses stays as it is, if that is what the golden has.
  if (relocated && (differs || trace::hash_page(page) != live.page(index))) relocation_.to_recorded(bytes);
  return {page.begin(), page.end()};
}

StepOutput OutputCollector::results(const trace::Step& step, const TouchedPages& touched, ByteView received,
                                    const Send& send) {
  StepOutput output;
  for (const auto& [id, pages] : touched) {
    const trace::LiveResource& live = state_.live(id);
    for (const auto& [index, page] : pages) {
      const bool is_known = !page.differs && !is_new(live.page(index));
      output.pages.push_back(
          {id, index, is_known ? live.page(index) : send_once(read_page(live, index, page.differs), send)});
    }
  }
  if (!trace::is_readback(step.operation)) return output;
  output.readback = std::get<trace::Copy>(step.operation).host_data;
  for (uint64_t index = 0; index < trace::page_count(received.size()); ++index)
    output.readback.pages[index] = send_once(trace::page_of(received, index), send);
  return output;
}

StepOutput OutputCollector::masks(Poison& poison, const Send& send) {
  StepOutput output{poison.take_learnt()};
  for (const trace::PageChange& change : output.pages) {
    if (is_new(change.hash)) send_once(poison.mask(change.hash), send);
  }
  return output;
}

}  // namespace lockstep::replay
