#include "tools/d4r/export.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/names.h"
#include "base/output/output_file.h"
#include "module/ptx/scope.h"
#include "replay/memory/parameters.h"
#include "replay/module_facts.h"
#include "tools/d4r/dump.h"
#include "tools/export/export.h"
#include "trace/describe.h"

namespace lockstep::tools::d4r {
namespace {

namespace fs = std::filesystem;

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || c == '%' || c == '.';
}

/// d4r names its own dumps as these are named, and they may have needed hardware that is gone.
constexpr const char* mark_file = "lockstep-export.txt";
constexpr std::string_view mark = "Lockstep exported this dump. The next export replaces it.\n";

/// Makes the folder, and empties it of an earlier dump's files. Nothing in it can lead a write elsewhere.
void clear_folder(const fs::path& folder, bool is_ours) {
  if (fs::is_symlink(folder)) fail("{} is a link, and is not written through", folder.string());
  fs::create_directories(folder);
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    const std::string name = file.filename().string();
    if (name != manifest_file && name != arguments_file &&
        !(name.starts_with("alloc-") && name.ends_with(".bin")))
      continue;
    if (!is_ours && !fs::is_symlink(file))
      fail("{} exists, and is not from an earlier export; --force replaces it", file.string());
    remove_output(file);
  }
}

class Exporter {
 public:
  Exporter(const trace::Reader& reader, fs::path folder)
      : reader_(reader), folder_(std::move(folder)), facts_(reader, state_) {}

  void pass(const trace::Event& event) { state_.apply(event); }

  ExportedDump write(const trace::Step& step, const trace::Launch& launch) {
    state_.validate(step);
    const trace::Kernel& kernel = state_.kernel(launch.kernel);
    if (kernel.name.empty() || !std::ranges::all_of(kernel.name, is_name_character))
      fail("a manifest cannot hold the kernel name '{}'", printable(kernel.name));
    constexpr size_t longest_name = 200;  // A file's name ends at 255 bytes.
    ExportedDump result{fmt::format("replay-{:06}-{}", step.number, kernel.name.substr(0, longest_name))};
    Dump dump{kernel.name, launch};
    const std::vector<trace::ResourceId> resources = describe_memory(step, kernel, dump);
    result.missing = missing_from(dump, resources, step, kernel);

    const fs::path folder = folder_ / result.name;
    const fs::path outputs = folder / output_folder;
    const bool is_ours = are_outputs_forced() || exists(folder / mark_file);
    clear_folder(folder, is_ours);
    clear_folder(outputs, is_ours);
    write_output(folder / mark_file, OutputKind::own(), as_bytes(mark));
    write_output(folder / arguments_file, OutputKind::own(), launch.parameters);
    for (size_t i = 0; i < resources.size(); ++i)
      write_contents(resources[i], folder / dump.allocations[i].file());
    state_.apply(step);
    if (result.missing.empty()) {
      for (size_t i = 0; i < resources.size(); ++i)
        write_contents(resources[i], outputs / dump.allocations[i].file());
    } else if (fs::is_empty(outputs)) {
      remove_output(outputs);
    }
    // Last, so that a dump which was cut short is not taken for a whole one.
    write_output(folder / manifest_file, OutputKind::own(), as_bytes(manifest_text(dump)));
    return result;
  }

 private:
  /// Fills in what the parameters name, and the other buffers that the launch changed. Returns the
  /// resource of each allocation.
  std::vector<trace::ResourceId> describe_memory(const trace::Step& step, const trace::Kernel& kernel,
                                                 Dump& dump) {
    std::vector<trace::ResourceId> resources;
    const auto index_of = [&](trace::ResourceId id) {
      const auto index = static_cast<size_t>(std::ranges::find(resources, id) - resources.begin());
      if (index == resources.size()) {
        const trace::Resource& resource = state_.live(id).resource;
        if (resource.size > largest_export)
          fail("{} is over {} GiB", describe(resource), largest_export >> 30);
        resources.push_back(id);
        dump.allocations.push_back({index, resource.address, resource.size});
      }
      return index;
    };
    const replay::Parameters found =
        replay::relocate_parameters(dump.launch.parameters, facts_.of_kernel(kernel), state_, {});
    for (const replay::Reference& reference : found.references) {
      if (reference.handle) {
        dump.handles.push_back(
            {reference.offset, state_.objects().at(*reference.handle).sampler.has_value()});
      } else {
        dump.pointers.push_back({reference.offset, index_of(reference.resource), reference.target});
      }
    }
    for (const trace::PageChange& change : step.changes) {
      if (state_.live(change.resource).resource.kind == trace::ResourceKind::buffer)
        index_of(change.resource);
    }
    return resources;
  }

  std::vector<std::string> missing_from(const Dump& dump, const std::vector<trace::ResourceId>& resources,
                                        const trace::Step& step, const trace::Kernel& kernel) {
    std::vector<std::string> missing;
    if (state_.blind_spot()) missing.push_back("its goldens, since " + explain(*state_.blind_spot()));
    if (!dump.handles.empty()) missing.emplace_back("the contents of its textures and surfaces");
    const module::KernelUse* use = facts_.of_kernel(kernel);
    if (use != nullptr && (use->follows_loaded_pointers || use->uses_loaded_handles))
      missing.emplace_back("what it reaches through pointers or handles in memory");
    for (const trace::ResourceId id : state_.variables_of(kernel.module)) {
      const bool changed = std::ranges::count(step.changes, id, &trace::PageChange::resource) != 0;
      if (std::ranges::count(resources, id) == 0 && (changed || names_variable(kernel, id)))
        missing.push_back(describe(state_.live(id).resource));
    }
    if (dump.launch.cluster || dump.launch.cooperative) missing.emplace_back("its launch attributes");
    return missing;
  }

  /// Whether the kernel, or any device function, mentions it. With no PTX to say, it may.
  bool names_variable(const trace::Kernel& kernel, trace::ResourceId id) {
    const auto [entry, is_new] = modules_.try_emplace(kernel.module);
    try {
      if (is_new) {
        entry->second = module::ptx::parse(replay::readable_ptx(
            reader_.read_blob(state_.modules().at(kernel.module).image), reader_.device()));
      }
    } catch (const Error&) {
      return true;
    }
    if (!entry->second) return true;
    const module::ptx::Variable* variable = entry->second->find_variable(state_.live(id).resource.name);
    if (variable == nullptr) return true;
    const auto index = static_cast<uint32_t>(variable - entry->second->variables.data());
    const module::ptx::Symbol wanted{module::ptx::SymbolKind::module_variable, index};
    bool found = false;
    for (const module::ptx::Function& function : entry->second->functions) {
      if (function.is_kernel && function.name != kernel.name) continue;
      for (const module::ptx::Instruction& instruction : function.body)
        visit_symbols(instruction.operands, [&](const auto& symbol) { found |= symbol == wanted; });
    }
    return found;
  }

  void write_contents(trace::ResourceId id, const fs::path& path) const {
    const trace::LiveResource& live = state_.live(id);
    OutputFile output(path, OutputKind::own());
    File file = File::create(output.draft());
    Bytes page;
    for (uint32_t index = 0; index < trace::page_count(live.resource.size); ++index) {
      page.resize(std::min<uint64_t>(trace::page_size, live.resource.size - index * trace::page_size));
      reader_.read_page(live.page(index), page);
      file.append(page);
    }
    output.publish();
  }

  const trace::Reader& reader_;
  fs::path folder_;
  trace::State state_;
  replay::ModuleFacts facts_;
  std::map<trace::ModuleId, std::optional<module::ptx::Module>> modules_;
};

}  // namespace

std::vector<ExportedDump> export_dumps(const trace::Reader& reader, const Range& steps,
                                       const fs::path& folder) {
  const std::string name = reader.file().path().string();
  if (reader.header().goldens != trace::Goldens::steps) {
    fail("{} was recorded with --goldens {}, and a dump needs the memory of each step", name,
         to_string(reader.header().goldens));
  }
  Exporter exporter(reader, folder);
  std::vector<ExportedDump> dumps;
  reader.for_each_event([&](const trace::Event& event) {
    const auto* step = std::get_if<trace::Step>(&event);
    if (step != nullptr && step->number > steps.last) return false;
    const auto* launch = step == nullptr ? nullptr : std::get_if<trace::Launch>(&step->operation);
    if (launch != nullptr && steps.contains(step->number)) {
      dumps.push_back(exporter.write(*step, *launch));
    } else {
      exporter.pass(event);
    }
    return true;
  });
  if (!reader.damage().empty()) throw Error(reader.damage());
  if (dumps.empty()) fail("{} has no launch at step {}, and a dump holds a launch", name, to_string(steps));
  return dumps;
}

}  // namespace lockstep::tools::d4r
