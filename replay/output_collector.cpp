#include "replay/output_collector.h"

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
  const Relocation& relocation = replica_.placement.relocation();
  const bool relocated = relocation.may_alter(live.resource);
  const Window window(live.resource, index, 1, relocated);
  Bytes bytes(window.size());
  replica_.engine.read(live.resource.id, window.start, bytes);
  const ByteView page = window.pages(bytes);
  // Data that looks like one of the engine's addresses stays as it is, if that is what the golden has.
  if (relocated && (differs || trace::hash_page(page) != live.page(index))) relocation.to_recorded(bytes);
  return {page.begin(), page.end()};
}

StepOutput OutputCollector::results(const trace::Step& step, const TouchedPages& touched, ByteView received,
                                    const Send& send) {
  StepOutput output;
  for (const auto& [id, pages] : touched) {
    const trace::LiveResource& live = replica_.state.live(id);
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
