#include "report/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <nlohmann/json.hpp>

#include "base/names.h"
#include "base/parse.h"
#include "compare/evidence.h"
#include "image/image_file.h"
#include "report/tiles.h"

namespace lockstep::report {
namespace {

using compare::Difference;
using compare::StepResult;
using Json = nlohmann::ordered_json;

constexpr uint64_t longest_unwrapped_row = 64;
// A report must stay fit to send. The first view is written whole, whatever its size.
/// No further view is begun once the folder holds this many bytes.
constexpr uint64_t room_for_views = 110'000'000;
/// The most pixels, in bytes of both sides, that are written as image files too.
constexpr uint64_t room_for_files = 32 << 20;

Sentences printable_lines(Sentences lines) {
  for (std::string& line : lines) line = printable(line);
  return lines;
}

std::vector<const StepResult*> findings_of(const Report& report) {
  std::vector<const StepResult*> findings;
  std::set<uint64_t> blamed;
  for (const StepResult* step : report.blamed) {
    if (blamed.insert(step->step).second) findings.push_back(step);
  }
  const compare::Findings& result = report.findings;
  for (const auto* steps : {&result.mismatches, &result.unchecked, &result.tolerated}) {
    for (const StepResult& step : *steps) {
      if (!blamed.contains(step.step)) findings.push_back(&step);
    }
  }
  return findings;
}

/// What its evidence is shown as: bytes where it has no type. Nothing if there is nothing to show.
std::optional<image::Layout> evidence_layout(const Difference& difference) {
  if (!difference.evidence) return std::nullopt;
  const uint64_t size = difference.evidence->bytes;
  const image::Layout layout = difference.layout.value_or(image::Layout{.width = size});
  return layout.bytes() != 0 && layout.bytes() <= size ? std::optional(layout) : std::nullopt;
}

/// A single long row is folded at the buffer's pitch, or else into a rectangle about twice as wide as high.
image::Layout wrapped(image::Layout layout, const Difference& difference) {
  if (layout.rows() != 1 || layout.width <= longest_unwrapped_row) return layout;
  const uint64_t pixels = layout.width;
  layout.width =
      std::bit_ceil(static_cast<uint64_t>(std::sqrt(static_cast<double>(pixels)))) * (pixels < 4096 ? 2 : 1);
  if (const auto& plane = difference.plane; plane && plane->holds(difference.offset) &&
                                            (difference.offset - plane->offset) % plane->pitch == 0 &&
                                            plane->pitch % layout.pixel_bytes() == 0)
    layout.width = std::min(pixels, plane->pitch / layout.pixel_bytes());
  layout.height = ceil_div(pixels, layout.width);
  layout.row_pitch = 0;
  return layout;
}

/// The masks of `layout`, where they lie once it is wrapped.
std::vector<compare::Rectangle> masks_in(const image::Layout& shown, const image::Layout& layout,
                                         const std::vector<compare::Rectangle>& masks) {
  std::vector<compare::Rectangle> placed;
  for (const compare::Rectangle& mask : masks) {
    if (mask.x >= layout.width || mask.y >= layout.height || mask.height == 0) continue;
    const uint64_t end = mask.x + std::min(mask.width, layout.width - mask.x);
    if (shown == layout) {
      placed.push_back({mask.x, mask.y, end - mask.x, std::min(mask.height, layout.height - mask.y)});
      continue;
    }
    for (uint64_t at = mask.x; at < end; at += placed.back().width * placed.back().height) {
      const uint64_t x = at % shown.width;
      const uint64_t rows = x == 0 ? std::max<uint64_t>((end - at) / shown.width, 1) : 1;
      placed.push_back({x, at / shown.width, std::min(shown.width - x, end - at), rows});
    }
  }
  return placed;
}

Json json_of(const std::vector<BadPixel>& pixels) {
  Json list = Json::array();
  for (const BadPixel& pixel : pixels) list.push_back({pixel.x, pixel.row, pixel.error});
  return list;
}

class ViewWriter {
 public:
  explicit ViewWriter(Folder& folder) : folder_(folder) {}

  bool has_room() const { return folder_.bytes_written() < room_for_views; }

  /// Writes the tiles and files of a difference, and returns what the viewer must know of them.
  Json write(const std::string& name, const Difference& difference, const compare::Evidence& evidence,
             const image::Layout& layout) {
    const image::Layout shown = wrapped(layout, difference);
    const compare::UnpackedEvidence unpacked = unpack_evidence(evidence, unpacked_, &pool_, shown.bytes());
    const std::array sides{unpacked.golden.first(shown.bytes()), unpacked.actual.first(shown.bytes())};
    const Picture picture{shown, sides[0], sides[1], masks_in(shown, layout, difference.masks),
                          difference.channels};
    std::vector<std::future<Sentences>> writing;
    if (in_files_ == 0 || in_files_ + evidence.size() <= room_for_files) {
      in_files_ += evidence.size();
      // Small files are written sooner than a thread starts.
      const std::launch policy =
          evidence.bytes < 1 << 16 ? std::launch::deferred : std::launch::async | std::launch::deferred;
      for (const size_t side : {0, 1}) {
        writing.push_back(std::async(policy, [&, side] {
          return write_files(name + (side == 0 ? "-golden" : "-actual"), layout, shown, sides.at(side));
        }));
      }
    }
    const Pyramid pyramid = write_tiles(folder_, name, picture, levels_, pool_);
    Sentences files;
    for (std::future<Sentences>& side : writing) append(files, side.get());

    Json masks = Json::array();
    for (const compare::Rectangle& mask : picture.masks)
      masks.push_back({mask.x, mask.y, mask.width, mask.height});
    const bool floating = is_floating(layout.element);
    const bool is_colour = layout.channels == 3 || layout.channels == 4;
    const bool is_light = floating && is_colour && -pyramid.lowest <= pyramid.highest / 8;
    const bool is_unit =
        is_light || kind_of(layout.element) == image::ChannelKind::unorm || pyramid.lowest == pyramid.highest;
    return {{"name", name},
            {"format", format_name(layout) + (difference.inferred ? " (inferred)" : "")},
            {"element", to_string(layout.element)},
            {"channels", layout.channels},
            {"pixel_bytes", layout.pixel_bytes()},
            {"width", shown.width},
            {"height", shown.height},
            {"rows", shown.rows()},
            {"pixels", layout.pixels()},
            {"wrapped", shown != layout || (layout.rows() == 1 && !difference.pixel)},
            {"offset", difference.offset},
            {"size", pyramid.tile_size},
            {"levels", pyramid.levels},
            {"worst", json_of(pyramid.worst)},
            {"non_finite", json_of(pyramid.non_finite)},
            {"non_finite_count", pyramid.non_finite_count},
            {"largest_error", pyramid.largest_error},
            {"black", is_unit ? 0 : pyramid.lowest},
            {"white", is_unit ? 1 : pyramid.highest},
            {"linear_light", is_light},
            {"judged", difference.channels},
            {"masks", masks},
            {"files", files}};
  }

 private:
  /// An EXR file of what is shown, and a .npy file wherever that is not exactly the data.
  Sentences write_files(const std::string& stem, const image::Layout& layout, const image::Layout& shown,
                        ByteView pixels) {
    using enum image::FileFormat;
    Sentences names;
    bool exact = false;
    if (can_hold(exr, shown)) {
      const image::EncodedImage encoded = encode_image(exr, shown, pixels);
      folder_.write(names.emplace_back(stem + ".exr"), encoded.bytes);
      exact = encoded.loss.empty() && shown == layout;
    }
    if (!exact && can_hold(npy, layout))
      folder_.write(names.emplace_back(stem + ".npy"),
                    encode_image(npy, layout, pixels.first(layout.bytes())).bytes);
    return names;
  }

  Folder& folder_;
  uint64_t in_files_ = 0;
  Scratch unpacked_;
  std::vector<Scratch> levels_;
  ThreadPool pool_;
};

Json json_of(const compare::Grid& grid, const ShortNames& names) {
  Sentences rows;
  for (const compare::Grid::Row& row : grid.rows)
    rows.push_back(printable(row.is_kernel ? names(row.name) : '(' + row.name + ')'));
  Json cells = Json::array();
  for (const compare::GridCell& cell : grid.cells) {
    const compare::WorstError& worst = cell.worst;
    cells.push_back({cell.row, cell.frame, to_string(cell.status), cell.step, cell.steps, worst.max_abs,
                     worst.max_abs_of_peak, worst.non_finite, describe_worst(worst), to_string(cell.source),
                     cell.waived});
  }
  return {{"rows", rows}, {"frames_per_column", grid.frames_per_column}, {"cells", cells}};
}

Json json_of_findings(Folder& folder, const Report& report,
                      const std::function<void(uint64_t, uint64_t)>& progress) {
  const std::vector<const StepResult*> findings = findings_of(report);
  uint64_t total = 0;
  for (const StepResult* step : findings)
    total += std::ranges::count_if(
        step->differences, [](const Difference& difference) { return difference.evidence.has_value(); });
  uint64_t done = 0;
  ViewWriter views(folder);
  Json list = Json::array();
  for (const StepResult* step : findings) {
    Json differences = Json::array();
    for (const Difference& difference : step->differences) {
      Json view;
      if (const auto layout = evidence_layout(difference); layout && views.has_room()) {
        if (progress) progress(done++, total);
        view = views.write(fmt::format("step-{}-{}", step->step, differences.size() + 1), difference,
                           *difference.evidence, *layout);
      }
      differences.push_back({{"lines", printable_lines(describe_difference(difference))},
                             {"tolerated", difference.tolerated},
                             {"only_hash", difference.hashed_pages != 0},
                             {"view", view}});
    }
    list.push_back({{"step", step->step},
                    {"frame", step->frame},
                    {"name", printable(report.names.name(*step))},
                    {"title", printable(report.names.title(*step))},
                    {"status", to_string(step->status)},
                    {"waived", step->waived},
                    {"source", to_string(step->source)},
                    {"source_text", describe_source(step->source)},
                    {"reason", printable(step->reason)},
                    {"differences", differences}});
  }
  return list;
}

void write_script(Folder& folder, const std::string& file, const char* constant, const Json& value) {
  // '<' occurs only in strings. Escaped, it cannot end the script even if a tool moves that into the page.
  const std::string text = joined(split(value.dump(-1, ' ', true), '<'), "\\u003c");
  folder.write(file, as_bytes(fmt::format("const {} = {};\n", constant, text)));
}

}  // namespace

void write_page(Folder& folder, const Report& report, const Context& context,
                const std::function<void(uint64_t, uint64_t)>& progress) {
  begin_page(folder, report, context, progress);
  finish_page(folder);
}

void begin_page(Folder& folder, const Report& report, const Context& context,
                const std::function<void(uint64_t, uint64_t)>& progress) {
  const compare::Findings& result = report.findings;
  Json fact_list = Json::array();
  for (const Fact& fact : report.facts) fact_list.push_back({fact.name, printable(fact.text)});
  const Table& table = report.table;
  Json rows = Json::array();
  for (const Table::Row& row : table.rows)
    rows.push_back({{"cells", printable_lines(row.cells)}, {"verdict", to_string(row.verdict)}});
  const Json data = {
      {"verdict", to_string(report.findings.verdict())},
      {"headline", printable(report.headline)},
      {"subject", printable(report.subject)},
      {"unit", report.names.unit},
      {"shortfalls", printable_lines(to_sentences(result.shortfalls))},
      {"culprits", printable_lines(report.culprits)},
      {"notes", printable_lines(report.notes)},
      {"account", {{"step", report.explained_step}, {"lines", printable_lines(report.account)}}},
      {"facts", fact_list},
      {"redacted", context.redacted},
      {"next", context.next},
      {"table", {{"headings", table.headings}, {"rows", rows}}},
      {"grid", json_of(result.grid, *report.names.kernels)},
      {"finding_count", result.steps.mismatched + result.steps.unchecked + result.steps.tolerated},
      {"findings", json_of_findings(folder, report, progress)}};
  write_script(folder, page_data_name, "report", data);
}

void finish_page(Folder& folder, const std::optional<GateVerdict>& gate) {
  Json data;
  if (gate) {
    Json sources = Json::array();
    for (const GateVerdict::Source& source : gate->sources)
      sources.push_back({source.last_step, source.place});
    data = {{"run", printable(gate->run)},
            {"outcome", gate->outcome},
            {"verdict", gate->is_excused ? "excused" : to_string(gate->verdict)},
            {"remarks", printable_lines(gate->remarks)},
            {"sources", sources}};
  }
  write_script(folder, "page/gate.js", "gate", data);
  for (const PageSource& source : page_sources()) {
    const std::string name(source.name);
    folder.write(name == page_name ? name : "page/" + name, as_bytes(source.text));
  }
}

}  // namespace lockstep::report
