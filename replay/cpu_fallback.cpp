#include "replay/cpu_fallback.h"

#include <algorithm>
#include <utility>

#include "engine/table.h"
#include "trace/seek.h"

namespace lockstep::replay {
namespace {

using trace::page_size;

/// Returns the hash of the page as `to` got it.
///
/// A pointer may lie across the page's edge, so half a word beyond each edge is moved too. Twice that is
/// read, since those bytes may as well be the half of a pointer that lies wholly outside.
Hash move_page(const trace::Resource& resource, uint32_t page, const Replica& from, const Replica& to) {
  const bool has_pointers = resource.kind != trace::ResourceKind::array;
  const uint64_t offset = uint64_t{page} * page_size;
  const auto widened = [&](uint64_t margin) {
    if (!has_pointers) margin = 0;
    const uint64_t start = offset - std::min(offset, margin);
    return engine::AddressRange{start, std::min(offset + page_size + margin, resource.size) - start};
  };
  const engine::AddressRange read = widened(sizeof(uint64_t));
  Bytes bytes(read.size);
  from.engine.read(resource.id, read.start, bytes);
  if (has_pointers) {
    from.placement.relocation().to_recorded(bytes);
    to.placement.relocation().to_engine(bytes);
  }
  const auto part = [&](const engine::AddressRange& range) {
    return ByteView(bytes).subspan(range.start - read.start, range.size);
  };
  const engine::AddressRange written = widened(sizeof(uint32_t));
  to.engine.write(resource.id, written.start, part(written));
  return trace::hash_page(part(widened(0)));
}

std::set<trace::ModuleId> modules_of(const Plan& plan) {
  std::set<trace::ModuleId> modules;
  for (const auto& [kernel, module] : plan.launched) modules.insert(module);
  return modules;
}

}  // namespace

CpuFallback::CpuFallback(const Replica& main, Memory& memory, const Plan& plan,
                         std::chrono::milliseconds time_limit, uint64_t events)
    : main_(main),
      main_memory_(memory),
      cpu_engine_(engine::create("cpu", {.time_limit = time_limit})),
      cpu_(*cpu_engine_, main.reader, plan.regions, modules_of(plan)) {
  for_each_event_from(main.reader, plan.start, [&](const trace::Event& event) {
    if (events-- == 0) return false;
    note(event);
    return true;
  });
  cpu_.placement.resume_after(plan.start.position.last_step);
}

void CpuFallback::note(const trace::Event& event) {
  cpu_.placement.apply(event);
  cpu_.state.apply(event);
  if (const auto* destroy = std::get_if<trace::DestroyResource>(&event)) copied_.erase(destroy->id);
}

void CpuFallback::prepare(const trace::Kernel& kernel) {
  cpu_.modules.require(kernel);
  for (const auto& [id, live] : cpu_.state.resources()) {
    if (main_.placement.has_resource(id) && cpu_.placement.has_resource(id)) fetch(live.resource);
  }
  cpu_.engine.changed_pages();
}

void CpuFallback::fetch(const trace::Resource& resource) {
  const trace::LiveResource& current = main_memory_.on_engine(resource.id);
  const auto [entry, is_new] = copied_.try_emplace(resource.id);
  trace::LiveResource& copied = entry->second;
  std::set<uint32_t> stale;
  for (const auto* pages : {&current.pages, &std::as_const(copied).pages}) {
    for (const auto& [page, hash] : *pages) {
      if (current.page(page) != copied.page(page)) stale.insert(page);
    }
  }
  // Unlike other resources, a variable need not start as zeros.
  if (is_new && resource.kind == trace::ResourceKind::variable) {
    for (uint32_t page = 0; page < trace::page_count(resource.size); ++page) stale.insert(page);
  }
  for (const uint32_t page : stale) {
    move_page(resource, page, main_, cpu_);
    copied.set_page(page, current.page(page));
  }
}

engine::LaunchReport CpuFallback::launch(const trace::Kernel& kernel, const trace::Launch& launch) {
  Parameters parameters = cpu_.relocate(launch);
  for (const Reference& reference : parameters.references)
    main_.placement.require_resource(reference.resource);
  cpu_.require(parameters.references);
  trace::Launch relocated = launch;
  relocated.parameters = std::move(parameters.bytes);
  if (launch.limits != trace::Limits()) cpu_.engine.set_limits(launch.limits);
  try {
    cpu_.engine.launch(kernel, relocated);
  } catch (const engine::Fault& fault) {
    fail<Unsupported>("it faulted: {}", fault.what());
  }
  write_back();
  return {.approximations = cpu_.engine.last_launch().approximations};
}

void CpuFallback::write_back() {
  for (const trace::PageChange& change : cpu_.engine.changed_pages()) {
    main_.placement.require_resource(change.resource);
    const Hash written = move_page(cpu_.state.live(change.resource).resource, change.page, cpu_, main_);
    copied_[change.resource].set_page(change.page, written);
  }
}

}  // namespace lockstep::replay
