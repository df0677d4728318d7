#include "capture/interposer/goldens.h"

#include <algorithm>

namespace lockstep::capture {

using trace::PageChange;

namespace {

bool by_position(const PageChange& a, const PageChange& b) {
  return std::pair(a.resource, a.page) < std::pair(b.resource, b.page);
}

/// Both are in order.
void merge(std::vector<PageChange>& into, std::vector<PageChange> more) {
  if (into.empty()) return into.swap(more);
  const auto middle = into.insert(into.end(), more.begin(), more.end());
  std::inplace_merge(into.begin(), middle, into.end(), by_position);
}

}  // namespace

void Goldens::before_step(const char* call) {
  if (outbox_.is_blind()) return;
  or_go_blind(call, [&] {
    if (behind_) {
      catch_up();
    } else if (sweeps_steps()) {
      track_new_resources();
    }
  });
}

std::vector<PageChange> Goldens::after_step(const char* call, uint64_t step, const Context& context,
                                            std::optional<cuda::CUstream> stream) {
  std::vector<PageChange> changes;
  or_go_blind(call, [&] {
    if (!stream) wait_for_all();
    // A sweep of new resources may replace its buffers, and freeing those waits with no time limit.
    if (stream && !unswept_.empty()) LOCKSTEP_CU(context.driver(), cuStreamSynchronize, *stream);
    changes = sweep(&context, stream, plan_ ? &plan_->reached : nullptr);
    if (plan_) note_partial_sweep(step, std::move(*plan_), changes.size());
    if (level_ == trace::Goldens::steps) send_new_pages(changes);
  });
  if (outbox_.is_blind()) changes.clear();
  return changes;
}

void Goldens::track_new_resources() {
  for (const trace::ResourceId id : resources_.take_untracked()) {
    const LiveResource& resource = resources_.at(id);
    const ContextScope scope(*resource.context);
    resource.context->fingerprinter().track(resource.memory);
    unswept_.push_back(id);
    if (reach_) reach_->add_target(resource.memory);
  }
}

void Goldens::wait_for_all() {
  if (contexts_.captures.any()) fail("waiting for the device would ruin a stream capture");
  for (auto& [handle, context] : contexts_) {
    const ContextScope scope(context);
    LOCKSTEP_CU(context.driver(), cuCtxSynchronize);
  }
}

void Goldens::catch_up() {
  wait_for_all();
  track_new_resources();
  std::vector<PageChange> pages = sweep();
  if (level_ != trace::Goldens::steps) {
    // The trace lacks the data of what recorded steps wrote as well, and a replay may start here.
    pages.clear();
    for (const auto& [id, resource] : resources_.live()) {
      for (uint32_t page = 0; page < resource.pages.size(); ++page)
        pages.push_back({id, page, resource.pages[page]});
    }
  }
  send_new_pages(pages);
  if (!pages.empty()) outbox_.post(trace::Contents{std::move(pages)});
  behind_ = false;
}

std::vector<PageChange> Goldens::sweep(const Context* first, std::optional<cuda::CUstream> stream,
                                       const ResourceIds* only) {
  std::vector<PageChange> found;
  std::vector<trace::ResourceId> ids;
  if (only != nullptr) ids.assign(only->begin(), only->end());
  const auto sweep_context = [&](Context& context, std::optional<cuda::CUstream> after) {
    const ContextScope scope(context);
    cuda::Fingerprinter& fingerprinter = context.fingerprinter();
    merge(found, only != nullptr ? fingerprinter.sweep_only(ids, after) : fingerprinter.sweep(after));
  };
  if (first != nullptr) sweep_context(*contexts_.find(first->handle()), stream);
  for (auto& [handle, context] : contexts_) {
    if (&context != first && context.has_fingerprinter()) sweep_context(context, std::nullopt);
  }
  if (reach_) reach_->learn(found);

  // A new variable starts with a value, so a page that the fingerprinter passed over as still zero may
  // have changed, and one that it reported may not have.
  for (const trace::ResourceId id : std::exchange(unswept_, {})) {
    if (!resources_.live().contains(id)) continue;
    if (only != nullptr && !only->contains(id)) {
      unswept_.push_back(id);
      continue;
    }
    const std::vector<Hash>& pages = resources_.at(id).pages;
    std::vector<PageChange> cleared;
    for (uint32_t page = 0; page < pages.size(); ++page) {
      const PageChange zeros{id, page, trace::zero_page()};
      if (pages[page] != zeros.hash && !std::ranges::binary_search(found, zeros, by_position))
        cleared.push_back(zeros);
    }
    merge(found, std::move(cleared));
  }
  LiveResource* resource = nullptr;
  size_t kept = 0;
  for (const PageChange& page : found) {
    if (resource == nullptr || resource->memory.id != page.resource) resource = &resources_.at(page.resource);
    if (std::exchange(resource->pages[page.page], page.hash) != page.hash) found[kept++] = page;
  }
  found.resize(kept);
  return found;
}

void Goldens::send_new_pages(const std::vector<PageChange>& pages) {
  std::map<Context*, std::vector<PageChange>> wanted;
  for (const PageChange& page : pages) {
    if (sent_.insert(page.hash).second) wanted[resources_.at(page.resource).context].push_back(page);
  }
  Channel& channel = sender_.channel();
  const MutableByteView ring{channel.pages[0], sizeof channel.pages};
  for (const auto& [context, list] : wanted) {
    const ContextScope scope(*context);
    const cuda::CUdeviceptr mapped = context->map(ring);
    for (std::span<const PageChange> rest = list; !rest.empty();) {
      const MutableByteView room = sender_.reserve(rest.size());
      const auto batch = rest.first(room.size() / trace::page_size);
      context->fingerprinter().fetch(batch, room.data(),
                                     mapped == 0 ? 0 : mapped + (room.data() - ring.data()));
      std::vector<Hash> hashes(batch.size());
      std::ranges::transform(batch, hashes.begin(), &PageChange::hash);
      sender_.send_pages(std::move(hashes));
      rest = rest.subspan(batch.size());
    }
  }
}

Hash Goldens::send_page(ByteView bytes) {
  const Hash hash = trace::hash_page(bytes);
  if (!sent_.insert(hash).second) return hash;
  const MutableByteView room = sender_.reserve(1);
  std::fill(std::ranges::copy(bytes, room.begin()).out, room.end(), 0);
  sender_.send_pages({hash});
  return hash;
}

bool Goldens::track_new_exposed() {
  const std::set<trace::ResourceId> added = resources_.take_untracked(true);
  for (const trace::ResourceId id : added) {
    const LiveResource& resource = resources_.at(id);
    const ContextScope scope(*resource.context);
    resource.context->fingerprinter(true).track(resource.memory);
    for (uint32_t page = 0; page < resource.pages.size(); ++page) {
      if (resource.pages[page] != trace::zero_page()) stale_pages_.emplace(id, page);
    }
  }
  return !added.empty();
}

// Others may be writing meanwhile, so a fingerprint only says where to look. The trace gets the hash of
// the bytes that were read.
void Goldens::read_exposed(const char* call, Context& context, std::span<const PageChange> pages,
                           std::vector<PageChange>& changes) {
  constexpr size_t batch_size = 256;
  Bytes buffer(std::min(pages.size(), batch_size) * trace::page_size);
  while (!pages.empty()) {
    const auto batch = pages.first(std::min(pages.size(), batch_size));
    pages = pages.subspan(batch.size());
    context.fingerprinter(true).fetch(batch, buffer.data());
    for (size_t i = 0; i < batch.size(); ++i) {
      const auto [id, page, fingerprint] = batch[i];
      const Hash hash = send_page(trace::page_of(buffer, i));
      if (hash != fingerprint && fingerprint != Hash()) stale_pages_.emplace(id, page);
      if (reach_) reach_->learn(id, page, trace::page_of(buffer, i));
      if (std::exchange(resources_.at(id).pages[page], hash) == hash) continue;
      changes.push_back({id, page, hash});
      pinned_.expose_targets(call, trace::page_of(buffer, i));
    }
  }
}

std::vector<PageChange> Goldens::sweep_exposed(const char* call, Context& context,
                                               std::optional<cuda::CUstream> stream) {
  std::vector<PageChange> changes;
  const auto sweep_context = [&](Context& owner, std::optional<cuda::CUstream> after) {
    const ContextScope scope(owner);
    std::vector<PageChange> pages = owner.fingerprinter(true).sweep(after);
    std::erase_if(stale_pages_, [&](const auto& entry) {
      if (!resources_.live().contains(entry.first)) return true;
      if (resources_.at(entry.first).context != &owner) return false;
      pages.push_back({entry.first, entry.second});
      return true;
    });
    read_exposed(call, owner, pages, changes);
  };
  or_go_blind(call, [&] {
    if (!stream) wait_for_all();
    sweep_context(context, stream);
    for (auto& [handle, other] : contexts_) {
      if (&other != &context && other.has_fingerprinter(true)) sweep_context(other, std::nullopt);
    }
  });
  if (outbox_.is_blind()) changes.clear();
  return changes;
}

void Goldens::post_inputs(const char* call, Context& context, std::optional<cuda::CUstream> stream) {
  or_go_blind(call, [&] {
    track_new_exposed();
    // What is read may point to more.
    do {
      trace::Contents inputs{sweep_exposed(call, context, stream)};
      if (!inputs.pages.empty()) outbox_.post(std::move(inputs));
    } while (track_new_exposed());
  });
}

void Goldens::post_initial_values(const std::vector<trace::ResourceId>& variables) {
  if (variables.empty() || outbox_.is_blind()) return;
  trace::Contents contents;
  for (const trace::ResourceId id : variables) {
    LiveResource& variable = resources_.at(id);
    const Bytes value = variable.context->read(variable.memory);
    // Libraries have hundreds of these, and hashing pads each to a page.
    if (std::ranges::all_of(value, [](uint8_t byte) { return byte == 0; })) continue;
    for (uint32_t page = 0; page < variable.pages.size(); ++page) {
      const Hash hash = variable.pages[page] = send_page(trace::page_of(value, page));
      if (hash != trace::zero_page()) contents.pages.push_back({id, page, hash});
    }
  }
  outbox_.post(std::move(contents));
}

}  // namespace lockstep::capture
