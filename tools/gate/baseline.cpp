#include "tools/gate/baseline.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/names.h"
#include "base/nesting.h"
#include "tools/gate/figures.h"

namespace lockstep::gate {
namespace {

using Json = nlohmann::json;

constexpr int version = 1;

std::string device_of(const replay::Result& result) {
  return result.engine + " on " + result.ran_on.device;
}

std::string key_of(const std::string& kernel) {
  return kernel.empty() ? other_steps : kernel;
}

std::string kernel_of(const std::string& key) {
  return key == other_steps ? "" : key;
}

/// Throws as the JSON library does unless it is an object.
const Json::object_t& members(const Json& object) {
  return object.get_ref<const Json::object_t&>();
}

Figures read_figures(const Json& object, const std::string& owner) {
  Figures figures;
  for (const auto& [name, value] : members(object)) {
    size_t nth = 0;
    while (nth < figure_count && name != to_string(static_cast<Figure>(nth))) ++nth;
    if (nth == figure_count) fail("{} has the unknown figure '{}'", owner, printable(name));
    if (!value.is_number()) fail("{} needs a number for '{}'", owner, name);
    figures[static_cast<Figure>(nth)] = value.get<double>();
  }
  return figures;
}

Json json_of(const Figures& figures) {
  Json object = Json::object();
  for (const auto& [figure, value] : figures) object[to_string(figure)] = value;
  return object;
}

template <class Value>
Value at_or_empty(const std::map<std::string, Value>& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? Value() : found->second;
}

/// Leaves out a change that the kernel's own figures have shown already.
void add_output_changes(RunResult& run, const std::string& kernel, const OutputFigures& pinned,
                        const Margins& margins) {
  std::map<std::string, std::pair<Figures, Figures>> outputs;
  for (const auto& [name, figures] : at_or_empty(pinned, kernel)) outputs[name].first = figures;
  for (const auto& [name, figures] : at_or_empty(run.outputs, kernel)) outputs[name].second = figures;
  RunResult found;
  for (const auto& [name, both] : outputs)
    add_changes(found, {.kernel = kernel, .output = name}, both.first, both.second, margins);
  for (const auto list : {&RunResult::worse, &RunResult::better}) {
    std::set<std::tuple<Figure, double, double>> shown;
    for (auto last = (run.*list).rbegin(); last != (run.*list).rend() && last->kernel == kernel; ++last)
      shown.emplace(last->figure, last->accepted, last->now);
    for (const Change& change : found.*list) {
      if (!shown.contains({change.figure, change.accepted, change.now})) (run.*list).push_back(change);
    }
  }
}

}  // namespace

Baseline::Baseline(const std::string& text, const std::string& file) {
  if (text.empty()) return;
  refuse_deep_nesting(text, file);
  const auto owner = [&](const std::string& kernel, const std::string& run) {
    return fmt::format("{}: {} of {}", file, printable(kernel), printable(run));
  };
  try {
    const Json document = Json::parse(text);
    if (!document.at("baseline").is_number()) fail("{} is not a baseline: 'baseline' must be a number", file);
    if (document.at("baseline") != version) fail("{} is a baseline of another version of Lockstep", file);
    const Json all_pins = document.value("pins", Json::object());
    for (const auto& [device, runs] : members(document.at("devices"))) {
      for (const auto& [run, kernels] : members(runs)) {
        Entry& entry = devices_[device][run];
        for (const auto& [kernel, figures] : members(kernels))
          entry.kernels[kernel_of(kernel)] = read_figures(figures, owner(kernel, run));
        if (!all_pins.contains(device) || !all_pins[device].contains(run)) continue;
        const Json& pins = all_pins[device][run];
        entry.pins = {pins.at("trace").get<std::string>(), pins.at("poisoned").get<bool>()};
        for (const auto& [kernel, outputs] : members(pins.at("outputs"))) {
          for (const auto& [output, figures] : members(outputs))
            entry.pins->outputs[kernel_of(kernel)][output] = read_figures(figures, owner(kernel, run));
        }
      }
    }
    document.value("suites", Json::object()).get_to(suites_);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    fail("{} is not a baseline: {}", file, printable(std::string(what.substr(what.find("] ") + 2))));
  }
}

const Baseline::Entry* Baseline::find(const RunResult& run) const {
  const auto device = devices_.find(device_of(run.result));
  return device == devices_.end() || !device->second.contains(run.name) ? nullptr
                                                                        : &device->second.at(run.name);
}

void Baseline::judge(RunResult& run, const Margins& margins) const {
  const Entry* entry = find(run);
  if (entry == nullptr) {
    run.shortfalls.push_back(fmt::format(
        "the baseline has nothing for it with {}; --update-baseline adds that", device_of(run.result)));
    return;
  }
  std::map<std::string, Figures> measured = figures_of(run.result);
  std::vector<std::string> shortfalls;
  for (const auto& [kernel, figures] : entry->kernels) {
    if (!measured.contains(kernel))
      shortfalls.push_back("the baseline has " + title_of_kernel(kernel) + ", which did not run");
  }
  for (auto& [kernel, figures] : measured) {
    if (!entry->kernels.contains(kernel)) {
      shortfalls.push_back("the baseline lacks " + title_of_kernel(kernel));
      continue;
    }
    if (!entry->pins) figures.erase(Figure::on_cpu);
    add_changes(run, {kernel}, entry->kernels.at(kernel), figures, margins);
    if (entry->pins) {
      add_output_changes(run, kernel, entry->pins->outputs, margins);
    } else if (!kernel.empty() && figures.contains(Figure::mismatched) &&
               at_or_empty(run.outputs, kernel).size() > 1) {
      // No policy bounds these errors, and the largest hides the others.
      shortfalls.push_back("several outputs of " + demangle(kernel) +
                           " differ, and the baseline is too old to pin each; --update-baseline does");
    }
  }

  if (!entry->pins) {
    run.result.notes.emplace_back(
        "the baseline is too old to pin its trace, its outputs or its launches on cpu; --update-baseline "
        "does");
  }
  // Unwritten values are NaNs under poison, and zeros without.
  const bool was_poisoned = entry->pins && entry->pins->poisoned;
  const std::string changed = entry->pins && entry->pins->trace != run.trace
                                  ? "its trace has changed since the baseline was updated"
                              : was_poisoned == run.result.poisoned ? ""
                              : was_poisoned ? "the baseline has its figures with poison, which it now lacks"
                                             : "it now runs with poison, which the baseline does not know of";
  if (!changed.empty() && shortfalls.empty() && run.worse.empty() && run.better.empty()) {
    run.result.notes.emplace_back(compare::plain("{}; no figure has moved", changed));
  } else if (!changed.empty()) {
    shortfalls = {changed + ", so the figures cannot be compared; --update-baseline accepts the new ones"};
    run.worse.clear();
    run.better.clear();
  }
  run.shortfalls.insert(run.shortfalls.end(), shortfalls.begin(), shortfalls.end());
}

Baseline::Names Baseline::mismatching(const RunResult& run) const {
  Names kernels;
  const Entry* entry = find(run);
  if (entry == nullptr) return kernels;
  for (const auto& [kernel, figures] : entry->kernels) {
    if (value_of(figures, Figure::mismatched) > 0) kernels.insert(kernel);
  }
  return kernels;
}

void Baseline::accept(const RunResult& run) {
  devices_[device_of(run.result)][run.name] = {figures_of(run.result),
                                               Pins{run.trace, run.result.poisoned, run.outputs}};
}

Baseline::Names Baseline::runs_that_left(const std::string& suite, const Names& runs) const {
  const auto had = suites_.find(suite);
  Names left;
  for (const auto& [device, entries] : devices_) {
    for (const auto& [run, entry] : entries) {
      if (!runs.contains(run) && (had == suites_.end() || had->second.contains(run))) left.insert(run);
    }
  }
  return left;
}

Baseline::Names Baseline::set_runs(const std::string& suite, const Names& runs) {
  Names dropped = suites_.contains(suite) ? runs_that_left(suite, runs) : Names();
  suites_[suite] = runs;
  for (const auto& [other, kept] : suites_) {
    for (const std::string& run : kept) dropped.erase(run);
  }
  for (auto& [device, entries] : devices_)
    std::erase_if(entries, [&](const auto& entry) { return dropped.contains(entry.first); });
  return dropped;
}

std::string Baseline::text() const {
  Json document{
      {"baseline", version}, {"devices", Json::object()}, {"pins", Json::object()}, {"suites", suites_}};
  for (const auto& [device, entries] : devices_) {
    for (const auto& [run, entry] : entries) {
      Json& kernels = document["devices"][device][run] = Json::object();
      for (const auto& [kernel, figures] : entry.kernels) kernels[key_of(kernel)] = json_of(figures);
      if (!entry.pins) continue;
      Json& pins = document["pins"][device][run] = {
          {"trace", entry.pins->trace}, {"poisoned", entry.pins->poisoned}, {"outputs", Json::object()}};
      for (const auto& [kernel, outputs] : entry.pins->outputs) {
        for (const auto& [output, figures] : outputs)
          pins["outputs"][key_of(kernel)][output] = json_of(figures);
      }
    }
  }
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace lockstep::gate
