#include "tools/save/save.h"

#include <map>

#include "engine/table.h"
#include "replay/module_code.h"
#include "replay/output_sink.h"
#include "trace/copy.h"
#include "trace/describe.h"
#include "trace/output_kind.h"
#include "trace/state.h"

namespace lockstep::tools {
namespace {

void require_whole_chain(const replay::Options& options) {
  const replay::Selection& selection = options.selection;
  if (options.mode == compare::Mode::isolated)
    fail("--save needs a chain, so it does not go with --mode isolated");
  if (selection.steps != Range() || selection.frames != Range() || !selection.kernels.empty())
    fail("--save takes the whole trace; `lockstep extract` cuts out a part");
  if (options.repeat != 1 || options.poison == true || options.outputs_only)
    fail("--save does not go with --repeat, --poison or --outputs-only");
}

/// Results whose every hash is the recorded one are the recording device's, whoever computed them again.
trace::Device device_of(const trace::Reader& reader, const replay::Result& result, bool all_matched) {
  if (all_matched && reader.header().goldens != trace::Goldens::readbacks) return reader.device();
  return {.origin = engine::traits(result.engine).interprets ? trace::Origin::cpu : trace::Origin::other,
          .name = result.ran_on.device,
          .architecture = result.ran_on.architecture,
          .driver = result.ran_on.driver};
}

/// The PTX of a module is chosen by the trace's device. Where that changes, only the PTX that ran may stay.
void keep_only_what_ran(trace::Module& loaded, const trace::Reader& reader, const engine::Description& engine,
                        trace::Writer& writer) {
  const std::string ptx =
      replay::code_for(reader.read_blob(loaded.image), reader.device(), engine).front().ptx;
  if (!ptx.empty()) loaded.image = writer.put_blob(as_bytes(ptx));
}

/// `new_device` is null if the goldens are still the recording device's.
void write_events(const trace::Reader& reader, const engine::Description* new_device,
                  std::map<uint64_t, replay::StepOutput>& outputs, trace::Writer& writer) {
  trace::State state;
  reader.for_each_event([&](trace::Event event) {
    if (auto* loaded = std::get_if<trace::Module>(&event); loaded != nullptr && new_device != nullptr)
      keep_only_what_ran(*loaded, reader, *new_device, writer);
    if (auto* contents = std::get_if<trace::Contents>(&event)) contents->unwritten.clear();
    if (auto* step = std::get_if<trace::Step>(&event)) {
      replay::StepOutput& output = outputs.at(step->number);
      step->changes = std::move(output.pages);
      std::erase_if(step->changes, [&](const trace::PageChange& change) {
        return state.live(change.resource).page(change.page) == change.hash;
      });
      if (trace::is_readback(step->operation))
        std::get<trace::Copy>(step->operation).host_data = std::move(output.readback);
      step->unwritten.clear();
      step->needs_zeros = false;
    }
    state.apply(event);
    trace::copy_event(reader, event, writer);
    return true;
  });
}

}  // namespace

replay::Result replay_and_save(const trace::Reader& reader, replay::Options options,
                               const std::filesystem::path& output, replay::Observer observer) {
  require_whole_chain(options);
  OutputFile file(output, trace::output_kind(trace::Maker::save));
  trace::Header header = reader.header();
  header.goldens = trace::Goldens::steps;
  header.knows_writes = false;
  header.sweep = trace::Sweep::all;
  header.saved = true;
  trace::Writer writer(file.draft(), header);

  std::map<uint64_t, replay::StepOutput> outputs;
  bool all_matched = true;
  const replay::OutputSink sink{.kind = replay::OutputSink::Kind::results,
                                .page = [&](const Hash& hash, ByteView page) { writer.put_page(hash, page); },
                                .step =
                                    [&](const compare::StepResult& step, replay::StepOutput computed) {
                                      all_matched &= step.digest == Hash();
                                      outputs.emplace(step.step, std::move(computed));
                                    }};
  options.mode = compare::Mode::chained;
  observer.sink = &sink;
  replay::Result result = replay::replay(reader, options, observer);
  if (outputs.size() != reader.totals().steps) {
    result.shortfalls.push_back(compare::plain("{} was not written: the engine ran {} of {} steps",
                                               output.string(), outputs.size(), reader.totals().steps));
    return result;
  }
  const trace::Device device = device_of(reader, result, all_matched);
  writer.set_device(device);
  trace::copy_calls(reader, writer);
  write_events(reader, device == reader.device() ? nullptr : &result.ran_on, outputs, writer);
  writer.finish(reader.ending());
  file.publish();
  result.notes.push_back(compare::plain("saved to {}, as goldens from {}", output.string(), device.name));
  return result;
}

}  // namespace lockstep::tools
