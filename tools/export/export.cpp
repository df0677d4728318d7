#include "tools/export/export.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/output/output_file.h"
#include "replay/check/targets.h"
#include "replay/memory/boxes.h"
#include "trace/describe.h"
#include "trace/seek.h"

namespace lockstep::tools {
namespace {

namespace fs = std::filesystem;
using image::FileFormat;
using image::Layout;

/// Bytes with a type.
struct View {
  uint64_t offset = 0;
  Layout layout;

  friend bool operator==(const View&, const View&) = default;
};

/// A resource that the step involves, or host data.
struct Source {
  compare::Target target;
  std::string name;         ///< As in "array-4".
  std::vector<View> views;  ///< Those of its textures.
  bool written = false;
};

class Exporter {
 public:
  Exporter(const trace::Reader& reader, const ExportOptions& options) : reader_(reader), options_(options) {}

  Export run() {
    seek();
    find_sources();
    std::error_code error;
    fs::create_directories(options_.folder, error);
    if (error) fail("cannot create {}: {}", options_.folder.string(), error.message());
    if (state_.blind_spot()) {
      result_.missing.push_back(
          fmt::format("whatever {} did, which the recorder could not see", state_.blind_spot()->call));
    }

    const trace::Step& step = result_.step;
    const auto* copy = std::get_if<trace::Copy>(&step.operation);
    if (const auto* launch = std::get_if<trace::Launch>(&step.operation)) {
      write_untyped({.target = {.label = "the parameter block"}, .name = "parameters"}, false,
                    launch->parameters);
    }
    if (copy != nullptr && copy->from.on_host()) write_host_data(*copy, false);
    write_resources();
    if (copy != nullptr && copy->to.on_host()) write_host_data(*copy, true);
    return std::move(result_);
  }

 private:
  /// Leaves the state as it was just before the step.
  void seek() {
    for_each_event_from(reader_, checkpoint_before(reader_, options_.step), [&](const trace::Event& event) {
      const auto* step = std::get_if<trace::Step>(&event);
      if (step == nullptr || step->number < options_.step) {
        state_.apply(event);
        return true;
      }
      state_.validate(event);
      result_.step = *step;
      return false;
    });
    if (options_.step != 0 && result_.step.number == options_.step) return;
    if (!reader_.damage().empty()) throw Error(reader_.damage());
    fail("{} has no step {} (`lockstep dump` lists its {} steps)", reader_.file().path().string(),
         options_.step, reader_.totals().steps);
  }

  Source& source(trace::ResourceId id) {
    constexpr std::array kinds{"buffer", "array", "variable"};
    const char* kind = kinds.at(static_cast<size_t>(state_.live(id).resource.kind));
    if (!sources_.contains(id))
      sources_[id] = {replay::target_of(result_.step, id, state_), fmt::format("{}-{}", kind, id)};
    return sources_[id];
  }

  void find_sources() {
    const trace::Operation& operation = result_.step.operation;
    if (const auto* launch = std::get_if<trace::Launch>(&operation)) add_parameters(*launch);
    if (const auto* fill = std::get_if<trace::Fill>(&operation)) source(fill->to.resource).written = true;
    if (const auto* copy = std::get_if<trace::Copy>(&operation)) {
      if (!copy->from.on_host()) source(copy->from.resource);
      if (!copy->to.on_host()) source(copy->to.resource).written = true;
    }
    for (const trace::PageChange& change : result_.step.changes) source(change.resource).written = true;
  }

  void add_parameters(const trace::Launch& launch) {
    result_.kernel = state_.kernel(launch.kernel);
    for (const compare::Target& target : targets()) {
      Source& named = source(target.resource);
      for (const compare::ParameterPointer& pointer : target.pointers) {
        const auto pointee = replay::locate(load<uint64_t>(&launch.parameters[pointer.offset]), state_);
        if (pointee && pointee->layout) named.views.push_back({pointee->offset, *pointee->layout});
      }
    }
  }

  std::vector<compare::Target> targets() const {
    return replay::targets_of(result_.step, state_, trace::Goldens::steps);
  }

  void write_resources() {
    // Such a trace does not follow what steps do to memory, so its state is not the program's.
    if (reader_.header().goldens == trace::Goldens::readbacks) {
      if (trace::is_readback(result_.step.operation)) return;
      result_.missing.emplace_back(
          "device memory before and after the step: the trace has no golden data for it "
          "(it was recorded with --goldens readbacks)");
      return;
    }
    for (const auto& [id, source] : sources_) write_resource(source, false);
    state_.apply(result_.step);
    for (const auto& [id, source] : sources_) {
      if (source.written) write_resource(source, true);
    }
    if (result_.kernel && result_.step.changes.empty()) {
      result_.notes.emplace_back("the step changed no memory, so its goldens are its inputs");
    }
  }

  void write_resource(const Source& source, bool golden) {
    const trace::LiveResource& live = state_.live(source.target.resource);
    if (is_too_large(source, golden)) return;
    if (!std::ranges::all_of(live.pages, [&](const auto& page) { return reader_.has_page(page.second); })) {
      const bool hashed = reader_.header().goldens == trace::Goldens::hashes;
      return miss(source, golden,
                  hashed ? "the trace has no golden data for it (it was recorded with --goldens hashes)"
                         : "the trace lacks some of its pages");
    }
    LargeBuffer contents(live.resource.size);
    for (const auto& [index, hash] : live.pages) {
      const MutableByteView rest = contents.view().subspan(index * trace::page_size);
      reader_.read_page(hash, rest.first(std::min(rest.size(), trace::page_size)));
    }
    write_contents(source, golden, contents.view());
  }

  void write_host_data(const trace::Copy& copy, bool readback) {
    const trace::ResourceId id = (readback ? copy.from : copy.to).resource;
    Source host{readback ? targets().at(0) : replay::target_of(result_.step, id, state_),
                readback ? "readback" : "upload"};
    compare::Target& data = host.target;
    data.label = fmt::format("the {} {} {}", host.name, readback ? "from" : "to", data.label);
    data.size = copy.host_data.size;
    if (data.layout && copy.extent.width % data.layout->pixel_bytes() == 0) {
      data.layout = {data.layout->element, data.layout->channels,
                     copy.extent.width / data.layout->pixel_bytes(), copy.extent.height, copy.extent.depth};
    } else {
      data.layout.reset();
    }
    if (!is_too_large(host, readback)) write_contents(host, readback, reader_.read_blob(copy.host_data));
  }

  bool is_too_large(const Source& source, bool golden) {
    if (source.target.size <= largest_export) return false;
    miss(source, golden, fmt::format("it is over {} GiB", largest_export >> 30));
    return true;
  }

  void miss(const Source& source, bool golden, const std::string& why) {
    result_.missing.push_back(
        fmt::format("the {} of {}: {}", golden ? "golden" : "input", source.target.label, why));
  }

  std::vector<View> views_of(const Source& source, bool golden) {
    std::vector<View> views;
    const auto add = [&](const View& view) {
      if (view.layout.pixels() != 0 && std::ranges::count(views, view) == 0) views.push_back(view);
    };
    if (source.target.layout) add({0, *source.target.layout});
    for (const compare::RuleMatch& match : compare::match_rules(options_.policy, source.target)) {
      if (match.problem.empty()) {
        add({match.offset, match.layout});
      } else {
        miss(source, golden, match.problem);
      }
    }
    for (const View& view : source.views) add(view);
    return views;
  }

  /// Writes each view, and the bytes as they are unless one view has them all.
  void write_contents(const Source& source, bool golden, ByteView contents) {
    const std::vector<View> views = views_of(source, golden);
    const auto is_whole = [&](const View& view) {
      return view.layout.pixels() * view.layout.pixel_bytes() == contents.size();
    };
    if (std::ranges::none_of(views, is_whole)) write_untyped(source, golden, contents);
    std::map<std::string, int> uses;
    for (const View& view : views) {
      if (!fits(view.offset, view.layout.bytes(), contents.size()))
        fail("a view overruns {}", source.target.label);
      std::string name = is_whole(view) ? source.name : fmt::format("{}-at-{}", source.name, view.offset);
      if (const int use = ++uses[name]; use > 1) name += fmt::format("-view-{}", use);
      write_view(source, golden, name, view, contents.subspan(view.offset, view.layout.bytes()));
    }
  }

  void write_view(const Source& source, bool golden, const std::string& name, const View& view,
                  ByteView pixels) {
    FileFormat format = options_.format.value_or(image::natural_format(view.layout));
    if (!image::can_hold(format, view.layout)) {
      note(fmt::format("{} cannot hold {}, so that is written as npy", to_string(format),
                       to_string(view.layout)));
      format = FileFormat::npy;
    }
    const image::EncodedImage encoded = image::encode_image(format, view.layout, pixels);
    const std::string extension = format == FileFormat::raw ? format_name(view.layout) : to_string(format);
    ExportedFile& file = write(source, golden, name + '.' + extension, encoded.bytes);
    file.offset = view.offset;
    file.bytes = pixels.size();
    file.layout = view.layout;
    file.format = format;
    file.stored_as = encoded.element;
    file.loss = encoded.loss;
  }

  void write_untyped(const Source& source, bool golden, ByteView contents) {
    if (options_.format == FileFormat::npy && !contents.empty()) {
      write_view(source, golden, source.name, {0, {.width = contents.size()}}, contents);
      result_.files.back().layout.reset();
      return;
    }
    if (options_.format.value_or(FileFormat::raw) != FileFormat::raw && source.target.resource != 0) {
      note("bytes that have no type are written as they are; a rule in --policy can give them one");
    }
    write(source, golden, source.name + ".bin", contents).bytes = contents.size();
  }

  ExportedFile& write(const Source& source, bool golden, const std::string& name, ByteView contents) {
    return result_.files.emplace_back(
        ExportedFile{.name = write_export_file(options_, (golden ? "golden-" : "input-") + name, contents),
                     .golden = golden,
                     .source = source.target.label,
                     .resource = source.target.resource,
                     .parameters = source.target.pointers});
  }

  void note(const std::string& text) {
    if (std::ranges::count(result_.notes, text) == 0) result_.notes.push_back(text);
  }

  const trace::Reader& reader_;
  const ExportOptions& options_;
  trace::State state_;
  std::map<trace::ResourceId, Source> sources_;
  Export result_;
};

}  // namespace

Export export_step(const trace::Reader& reader, const ExportOptions& options) {
  return Exporter(reader, options).run();
}

std::string write_export_file(const ExportOptions& options, std::string_view name, ByteView contents) {
  const fs::path path = options.folder / fmt::format("step-{}-{}", options.step, name);
  const auto is_earlier_export = [&](const fs::path&) {
    if (file_holds(path, contents)) return true;
    const Bytes text = read_file(options.folder / fmt::format("step-{}-{}", options.step, export_manifest));
    // Without its ending, since the last export may have had another format.
    const std::string entry = fmt::format(R"("file": "{}.)", path.stem().string());
    return as_text(text).find(name == export_manifest ? R"("recorded_on": )" : entry) !=
           std::string_view::npos;
  };
  write_output(path,
               {.name = "from an earlier export", .recognises = is_earlier_export, .follows_links = false},
               contents);
  return path.filename().string();
}

}  // namespace lockstep::tools
