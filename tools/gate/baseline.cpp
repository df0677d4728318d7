#include "tools/gate/baseline.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/names.h"
#include "base/nesting.h"

namespace lockstep::gate {
namespace {

using Json = nlohmann::json;

constexpr int version = 1;
constexpr const char* other_steps = "(other steps)";
constexpr double infinity = std::numeric_limits<double>::infinity();

struct FigureKind {
  Figure figure = Figure::mismatched;
  double perfect = 0;  ///< A figure with this value is left out of the file.
  bool more_is_better = false;

  std::string name() const { return to_string(figure); }
};

constexpr std::array<FigureKind, 9> kinds{{{Figure::mismatched},
                                           {Figure::faulted},
                                           {Figure::unchecked},
                                           {Figure::non_finite},
                                           {Figure::max_abs},
                                           {Figure::psnr, infinity, true},
                                           {Figure::untyped_bytes},
                                           {Figure::native, 0, true},
                                           {Figure::seconds}}};

std::string device_of(const replay::Result& result) {
  return result.engine + " on " + result.ran_on.device;
}

/// Whether `now` is above `accepted` by more than the margins allow.
bool exceeds(Figure figure, double now, double accepted, const Margins& margins) {
  if (figure == Figure::seconds) return now > accepted * (1 + margins.time) + margins.time_floor;
  if (figure == Figure::psnr) return now > accepted + 20 * std::log10(1 + margins.error);
  const bool is_error = figure == Figure::max_abs || figure == Figure::untyped_bytes;
  return now > accepted * (is_error ? 1 + margins.error : 1);
}

void check_figures(const Json& devices, const std::string& file) {
  for (const Json& runs : devices) {
    for (const auto& [run, kernels] : runs.items()) {
      for (const auto& [kernel, figures] : kernels.items()) {
        for (const auto& [name, value] : figures.items()) {
          const std::string owner = fmt::format("{}: {} of {}", file, printable(kernel), printable(run));
          if (std::ranges::count(kinds, name, &FigureKind::name) == 0)
            fail("{} has the unknown figure '{}'", owner, printable(name));
          if (!value.is_number()) fail("{} needs a number for '{}'", owner, name);
        }
      }
    }
  }
}

}  // namespace

Baseline::Baseline(const std::string& text, const std::string& file) {
  if (text.empty()) return;
  refuse_deep_nesting(text, file);
  try {
    const Json document = Json::parse(text);
    if (!document.at("baseline").is_number()) fail("{} is not a baseline: 'baseline' must be a number", file);
    if (document.at("baseline") != version) fail("{} is a baseline of another version of Lockstep", file);
    check_figures(document.at("devices"), file);
    document.at("devices").get_to(devices_);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    fail("{} is not a baseline: {}", file, printable(std::string(what.substr(what.find("] ") + 2))));
  }
}

Baseline::Kernels Baseline::figures_of(const replay::Result& result) {
  Kernels kernels;
  // A fault leaves no error to measure, so by all other figures it is an improvement.
  std::map<std::string, uint64_t> faulted_frames;
  for (const compare::GridCell& cell : result.grid.cells) {
    const compare::Grid::Row& row = result.grid.rows.at(cell.row);
    if (cell.status == compare::Status::faulted) ++faulted_frames[row.is_kernel ? row.name : other_steps];
  }
  const auto add = [&](const std::string& name, const compare::KernelTally& kernel) {
    const compare::WorstError& worst = kernel.worst;
    const std::array<double, kinds.size()> values{
        static_cast<double>(kernel.launches.mismatched),
        static_cast<double>(faulted_frames[name]),
        static_cast<double>(kernel.launches.unchecked),
        static_cast<double>(worst.non_finite),
        worst.max_abs,
        worst.psnr,
        worst.measured ? 0 : static_cast<double>(worst.differing_bytes),
        static_cast<double>(kernel.native),
        kernel.timed == 0 ? 0 : kernel.seconds / kernel.timed};
    Figures& figures = kernels[name];
    for (size_t nth = 0; nth < kinds.size(); ++nth) {
      // JSON has no infinity.
      if (values[nth] != kinds[nth].perfect)
        figures.emplace(kinds[nth].name(), std::clamp(values[nth], -1e308, 1e308));
    }
  };
  compare::KernelTally others{.launches = result.steps};
  for (const compare::KernelTally& kernel : result.kernels) {
    add(kernel.name, kernel);
    others.launches.mismatched -= kernel.launches.mismatched;
    others.launches.unchecked -= kernel.launches.unchecked;
  }
  for (const compare::GridCell& cell : result.grid.cells) {
    if (!result.grid.rows.at(cell.row).is_kernel) others.worst.add(cell.worst);
  }
  add(other_steps, others);
  return kernels;
}

void Baseline::judge(RunResult& run, const Margins& margins) const {
  const auto device = devices_.find(device_of(run.result));
  if (device == devices_.end() || !device->second.contains(run.name)) {
    run.shortfalls.push_back(fmt::format(
        "the baseline has nothing for it with {}; --update-baseline adds that", device_of(run.result)));
    return;
  }
  const Kernels& accepted = device->second.at(run.name);
  const Kernels measured = figures_of(run.result);
  for (const auto& [kernel, figures] : accepted) {
    if (!measured.contains(kernel))
      run.shortfalls.push_back("the baseline has " + demangle(kernel) + ", which did not run");
  }
  for (const auto& [kernel, figures] : measured) {
    if (!accepted.contains(kernel)) {
      run.shortfalls.push_back("the baseline lacks " + demangle(kernel));
      continue;
    }
    for (const FigureKind& kind : kinds) {
      const auto value_in = [&](const Figures& all) {
        const auto found = all.find(kind.name());
        return found == all.end() ? kind.perfect : found->second;
      };
      const Change change{kernel == other_steps ? "" : kernel, kind.figure, value_in(accepted.at(kernel)),
                          value_in(figures)};
      // A time that was taken out of the file is not judged.
      if (kind.figure == Figure::seconds && (change.accepted == 0 || change.now == 0)) continue;
      const bool rose = exceeds(kind.figure, change.now, change.accepted, margins);
      if (rose || exceeds(kind.figure, change.accepted, change.now, margins))
        (rose == kind.more_is_better ? run.better : run.worse).push_back(change);
    }
  }
}

void Baseline::accept(const RunResult& run) {
  devices_[device_of(run.result)][run.name] = figures_of(run.result);
}

std::string Baseline::text() const {
  return Json{{"baseline", version}, {"devices", devices_}}.dump(2, ' ', false,
                                                                 Json::error_handler_t::replace) +
         '\n';
}

}  // namespace lockstep::gate
