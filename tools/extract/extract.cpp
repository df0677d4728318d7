#include "tools/extract/extract.h"

#include <algorithm>
#include <iterator>

#include "replay/plan.h"
#include "tools/extract/reach.h"
#include "trace/copy.h"
#include "trace/outline.h"
#include "trace/output_kind.h"
#include "trace/seek.h"

namespace lockstep::tools {
namespace {

using trace::page_size;

/// Replaces the data of a page that is out of reach. Zeros would hide a stray write of zeros.
constexpr uint8_t filler = 0xa5;

/// Filters a trace's events. Resources and objects all stay, since they cost next to nothing and decide which
/// words are addresses and which writes are stray. Earlier steps give way to one Contents.
class Cutter {
 public:
  Cutter(const trace::Reader& source, const Range& steps, Reach reach, trace::Writer& writer)
      : source_(source),
        steps_(steps),
        start_(checkpoint_before(source, steps.first)),
        reach_(std::move(reach)),
        writer_(writer) {}

  void run() {
    survey();
    copy_calls();
    for_each_event_from(source_, start_, [&](const trace::Event& event) {
      state_.validate(event);
      const auto* step = std::get_if<trace::Step>(&event);
      if (step != nullptr && step->number == steps_.first) catch_up();
      std::visit([&](const auto& part) { take(part); }, event);
      state_.apply(event);
      return step == nullptr || step->number < steps_.last;
    });
    if (last_blind_spot_) emit(*last_blind_spot_);
  }

 private:
  /// Finds what must be known before the events are written.
  void survey() {
    last_blind_spot_ = take_census(source_).last_blind_spot;
    trace::CensusTaker before(start_.census);
    for_each_event_after(source_, start_, [&](const trace::Event& event) {
      const auto* step = std::get_if<trace::Step>(&event);
      if (step == nullptr || step->number < steps_.first) {
        before.take(event);
        return true;
      }
      calls_[step->call] = 0;
      return step->number < steps_.last;
    });
    earlier_launches_ = before.census().launches_by_name();
  }

  void copy_calls() {
    if (calls_.empty()) return;
    const trace::Index& index = source_.index();
    trace::Position from;
    for (const auto& [offset, position] : index.checkpoints) {
      if (position.calls < calls_.begin()->first) from = position;
    }
    uint64_t position = from.calls;
    for (size_t at = from.call_chunks; at < index.call_chunks.size() && position < calls_.rbegin()->first;
         ++at) {
      source_.for_each_call_in(index.call_chunks[at], [&](const trace::Call& call) {
        const auto kept = calls_.find(++position);
        if (kept == calls_.end()) return;
        writer_.log(call);
        kept->second = writer_.totals().calls;
      });
    }
  }

  void catch_up() {
    started_ = true;
    trace::Contents contents;
    for (const auto& [id, written] : written_.resources()) {
      const trace::LiveResource& live = state_.live(id);
      for (const auto& [page, hash] : live.pages) {
        if (written.page(page) != hash) contents.pages.push_back({id, page, hash});
      }
      for (const auto& entry : written.pages) {
        if (!live.pages.contains(entry.first))
          contents.pages.push_back({id, entry.first, trace::zero_page()});
      }
    }
    for (const auto& [page, hash] : masks_) {
      if (hash != trace::zero_page()) contents.unwritten.push_back({page.first, page.second, hash});
    }
    take(contents);
  }

  /// An event that needs no care.
  template <class Part>
  void take(const Part& part) {
    emit(part);
  }

  void take(const trace::Module& loaded) {
    if (reach_.has_module(loaded.id)) emit(loaded);
  }

  void take(const trace::UnloadModule& unload) {
    if (reach_.has_module(unload.id)) emit(unload);
  }

  void take(trace::Kernel kernel) {
    kernel.earlier_launches = earlier_launches_[kernel.name];
    if (reach_.has_module(kernel.module)) emit(kernel);
  }

  void take(const trace::Resource& resource) {
    if (resource.kind != trace::ResourceKind::variable) return emit(resource);
    if (!reach_.has_module(resource.module)) return;
    new_variables_.insert(resource.id);
    emit(resource);
  }

  void take(const trace::DestroyResource& destroy) {
    if (written_.resources().contains(destroy.id)) emit(destroy);
  }

  void take(const trace::Object& object) {
    if (written_.resources().contains(object.resource)) emit(object);
  }

  void take(const trace::DestroyObject& destroy) {
    if (written_.objects().contains(destroy.handle)) emit(destroy);
  }

  void take(const trace::Contents& contents) {
    trace::Contents kept;
    for (const trace::PageChange& change : contents.pages) {
      if (keeps(change)) {
        kept.pages.push_back(change);
      } else if (started_ && written_.resources().contains(change.resource)) {
        kept.pages.push_back(with_filler(change));
      }
    }
    std::ranges::copy_if(contents.unwritten, std::back_inserter(kept.unwritten),
                         [&](const trace::PageChange& mask) { return started_ && keeps(mask); });
    if (!started_) remember_masks(contents.unwritten);
    for (const trace::PageChange& change : contents.pages) new_variables_.erase(change.resource);
    if (!kept.pages.empty() || !kept.unwritten.empty()) emit(kept);
  }

  void take(trace::Step step) {
    new_variables_.clear();
    if (!started_) return remember_masks(step.unwritten);
    step.call = calls_.at(step.call);
    std::erase_if(step.unwritten, [&](const trace::PageChange& mask) { return !keeps(mask); });
    emit(step);
  }

  /// Initial values always stay: replay learns the addresses of device functions from them.
  bool keeps(const trace::PageChange& change) const {
    if (new_variables_.contains(change.resource)) return true;
    const auto live = written_.resources().find(change.resource);
    return started_ && live != written_.resources().end() &&
           reach_.has_page(live->second.resource, change.page);
  }

  trace::PageChange with_filler(trace::PageChange change) {
    const uint64_t size = written_.live(change.resource).resource.size;
    if (change.hash != trace::zero_page())
      change.hash = filler_page(std::min(page_size, size - change.page * page_size));
    return change;
  }

  void remember_masks(const std::vector<trace::PageChange>& masks) {
    for (const trace::PageChange& mask : masks) masks_[{mask.resource, mask.page}] = mask.hash;
  }

  void emit(const trace::Event& event) {
    written_.apply(event);
    copy_event(source_, event, writer_);
  }

  const Hash& filler_page(uint64_t size) {
    const auto [entry, is_new] = fillers_.try_emplace(size);
    if (is_new) entry->second = writer_.put_blob(Bytes(size, filler)).pages.front();
    return entry->second;
  }

  const trace::Reader& source_;
  Range steps_;
  trace::Checkpoint start_;
  Reach reach_;
  trace::Writer& writer_;
  trace::State state_;
  trace::State written_;
  bool started_ = false;
  std::set<trace::ResourceId> new_variables_;
  std::map<std::pair<trace::ResourceId, uint32_t>, Hash> masks_;  ///< Before the first step.
  std::map<uint64_t, Hash> fillers_;                              ///< By size.
  std::map<std::string, uint64_t> earlier_launches_;
  std::map<uint64_t, uint64_t> calls_;  ///< From positions in the source's log to those in ours.
  /// A blind spot after the source's last step, which bars any pass.
  std::optional<trace::BlindSpot> last_blind_spot_;
};

Range choose_steps(const trace::Reader& source, const ExtractOptions& options) {
  const std::string name = source.file().path().string();
  const replay::Plan plan = replay::make_plan(source, {.selection = {options.steps, options.frames}});
  if (plan.selected == 0) fail("{} holds no steps", name);
  for (const compare::Remark& shortfall : plan.shortfalls) {
    if (std::holds_alternative<compare::OutOfRange>(shortfall)) fail("{}", to_string(shortfall));
  }
  if (source.header().goldens != trace::Goldens::steps &&
      plan.first_step != take_census(source).steps.first) {
    fail(
        "{} was recorded with --goldens {}, so it lacks the state before step {}; extract from its first "
        "step",
        name, to_string(source.header().goldens), plan.first_step);
  }
  return {plan.first_step, plan.last_step};
}

}  // namespace

Extracted extract(const trace::Reader& source, const ExtractOptions& options,
                  const std::filesystem::path& output) {
  OutputFile file(output, trace::output_kind(trace::Maker::extract));
  // Steps without an end take in the damage.
  if (!source.damage().empty() && options.steps.last == Range().last && options.frames.last == Range().last)
    throw trace::Damaged(source.damage());
  const Range steps = choose_steps(source, options);
  trace::Header header = source.header();
  header.outline = trace::make_outline(source);
  header.saved = false;

  trace::Writer writer(file.draft(), std::move(header));
  writer.set_device(source.device());
  Cutter(source, steps, Reach::of(source, steps, options.all_memory), writer).run();
  writer.finish(source.ending());
  file.publish();
  return {steps, writer.totals(), source.ending()};
}

}  // namespace lockstep::tools
