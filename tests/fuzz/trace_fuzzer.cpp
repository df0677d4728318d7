// Traces: all that info, dump and check read, and a replay on the cpu engine. An input is a byte of choices,
// then what fuzz/trace_input.h describes.

#include "replay/job.h"
#include "replay/module_facts.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/trace_input.h"
#include "trace/check.h"
#include "trace/copy.h"
#include "trace/describe.h"
#include "trace/outline.h"
#include "trace/seek.h"
#include "trace/summary.h"

namespace lockstep::fuzz {
namespace {

using namespace trace;

enum Choice : uint8_t { replays = 1, relocates = 2, chains = 4, starts_late = 8, poisons = 16 };

struct Samples {
  StoredPages pages;
  std::vector<Bytes> seeds;
};

/// The start of a committed trace. In the second form it has checkpoints and an outline.
std::filesystem::path shortened(const Reader& reader, bool second_form) {
  Header header = reader.header();
  if (second_form) header.outline = make_outline(reader);
  std::filesystem::path path = scratch_path("seed");
  Writer writer(path, header, second_form ? 0 : Writer::usual_spacing);
  writer.set_device(reader.device());
  writer.log({"cuInit", 1, 2, 0, {0}});
  reader.for_each_event([&](const Event& event) {
    copy_event(reader, event, writer);
    return writer.totals().steps < (second_form ? 3 : 12);
  });
  writer.finish({.complete = true});
  return path;
}

const Samples& samples() {
  static const Samples made = [] {
    Samples all;
    const auto add = [&](uint8_t choices, Bytes input) {
      input.insert(input.begin(), choices);
      all.seeds.push_back(std::move(input));
    };
    std::vector<std::filesystem::path> traces = source_files("tests/trace", ".lockstep");
    for (const char* name : {"surfaces.lockstep", "runtime.lockstep"})
      traces.push_back(source_files("corpora", name)[0]);
    for (const std::filesystem::path& trace : traces) {
      const Reader reader(trace);
      const Bytes plain = unframe_trace(shortened(reader, false), &all.pages);
      for (const int choices : {0, int{replays}, replays | relocates | chains}) add(choices, plain);
      add(replays | starts_late, unframe_trace(shortened(reader, true), &all.pages));
    }
    add(0, unframe_trace(source_files("tests/trace", "aliases.lockstep")[0], nullptr));
    return all;
  }();
  return made;
}

/// Returns whether its resources are small enough to be replayed many times a second.
bool walk(const Reader& reader, const Checkpoint& start) {
  State state;
  bool is_small = true;
  for_each_event_from(reader, start, [&](const Event& event) {
    state.validate(event);
    describe(event, state);
    state.apply(event);
    if (const auto* resource = std::get_if<Resource>(&event)) is_small &= resource->size <= 1 << 24;
    return true;
  });
  return is_small;
}

/// In this process, where a fault shows.
void replay_on_cpu(const Reader& reader, uint8_t choices, bool runs) {
  replay::Options options{.engine = "cpu", .time_limit = std::chrono::milliseconds(5)};
  options.relocate = (choices & relocates) != 0;
  options.poison = (choices & poisons) != 0;
  if ((choices & chains) != 0) options.mode = compare::Mode::chained;
  if ((choices & starts_late) != 0) options.selection.steps.first = 3;
  const replay::Plan plan = replay::make_plan(reader, options);
  if (runs) replay::run_job(reader, {options, plan}, [](const replay::Message&) {});
}

}  // namespace

void test(ByteView input) {
  if (input.empty()) fail("it is empty");
  frame_trace(input.subspan(1), samples().pages, scratch_path("trace"));
  const Reader reader(scratch_path("trace"));
  summarise(reader);
  attempt([&] { for_each_outlined_event(reader, [](const Event&) { return true; }); });
  bool is_small = true;
  const bool is_readable = attempt([&] {
    is_small &= walk(reader, last_checkpoint(reader));
    is_small &= walk(reader, {});
    reader.for_each_call([](const Call& call) { describe(call); });
  });
  const CheckResult checked = check(reader);
  require(is_readable || checked.health == Health::damaged, "check finds what a reader trips over");
  replay_on_cpu(reader, input[0], (input[0] & replays) != 0 && is_readable && is_small);
  if (checked.health != Health::sound) throw Error(checked.problem);
}

std::vector<Bytes> make_seeds() {
  return samples().seeds;
}

}  // namespace lockstep::fuzz
