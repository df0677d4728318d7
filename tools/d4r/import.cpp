#include "tools/d4r/import.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/names.h"
#include "engine/common/native_module.h"
#include "module/image.h"
#include "module/ptx/syntax.h"
#include "replay/memory/relocation.h"
#include "tools/d4r/dump.h"
#include "trace/output_kind.h"
#include "trace/writer.h"

namespace lockstep::tools::d4r {
namespace {

namespace fs = std::filesystem;

/// By name, a shorter run of digits first.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries(fs::directory_iterator(folder, error), fs::directory_iterator{});
  if (error) fail("cannot read {}: {}", folder.string(), describe_failure(folder, error));
  std::ranges::sort(entries, {}, [](const fs::path& entry) {
    const std::string name = entry.filename().string();
    return std::pair(name.find('-', name.find('-') + 1), name);
  });
  return entries;
}

/// A `replay-*` folder with no manifest counts, so that it is reported and not left out.
std::vector<fs::path> find_dumps(const fs::path& folder) {
  std::vector<fs::path> entries = entries_of(folder);
  if (fs::exists(folder / manifest_file)) return {folder};
  std::erase_if(entries, [](const fs::path& entry) {
    return !fs::is_directory(entry) ||
           !(entry.filename().string().starts_with("replay-") || fs::exists(entry / manifest_file));
  });
  if (entries.empty()) fail("{} holds neither a {} nor replay-* folders", folder.string(), manifest_file);
  return entries;
}

struct KernelCode {
  fs::path file;
  Hash identity;  ///< Of the module's PTX.
  std::vector<trace::Parameter> parameters;
};

/// The definitions of each kernel name, from different modules.
using CodeIndex = std::map<std::string, std::vector<KernelCode>>;

void add_module(const fs::path& file, CodeIndex& index) {
  if (File::open(file).size() > limits::module_bytes)
    fail("{} is over the {} GiB that a module may have", file.string(), limits::module_bytes >> 30);
  const Bytes image = read_file(file);
  try {
    const std::optional<std::string> ptx = module::find_ptx(image);
    if (!ptx) fail("it holds no PTX");
    const Hash identity = hash128(as_bytes(*ptx));
    for (const module::ptx::Function& function : module::ptx::parse(*ptx).functions) {
      if (!function.is_kernel || !function.defined) continue;
      std::vector<KernelCode>& known = index[function.name];
      if (std::ranges::count(known, identity, &KernelCode::identity) != 0) continue;
      known.push_back({file, identity});
      for (const module::ptx::Variable& parameter : function.parameters)
        known.back().parameters.push_back({parameter.offset, static_cast<uint32_t>(parameter.size)});
    }
  } catch (const Error& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

CodeIndex index_modules(const std::vector<std::string>& paths) {
  CodeIndex index;
  for (const std::string& path : paths) {
    if (!fs::is_directory(path)) {
      add_module(path, index);
      continue;
    }
    std::vector<fs::path> files = entries_of(path);
    std::erase_if(files, [](const fs::path& file) {
      return file.extension() != ".ptx" && file.extension() != ".fatbin";
    });
    if (files.empty()) fail("{} holds no .ptx or .fatbin file", path);
    for (const fs::path& file : files) add_module(file, index);
  }
  return index;
}

/// As in d4r's own tools, the pointer lines outrank the arguments. A dump that a script made may have
/// bases that overlap, or that are small enough to be taken for numbers; it gets new ones.
void assign_addresses(Dump& dump) {
  std::vector<Allocation> sorted = dump.allocations;
  std::ranges::sort(sorted, {}, &Allocation::base);
  uint64_t end = 0;
  const bool usable = std::ranges::all_of(sorted, [&](const Allocation& allocation) {
    return replay::looks_like_address(allocation.base) &&
           std::exchange(end, allocation.base + allocation.size) <= allocation.base;
  });
  if (!usable) {
    constexpr uint64_t gap = 2 << 20;
    uint64_t next = uint64_t{0x7e} << 40;
    for (Allocation& allocation : dump.allocations)
      allocation.base = std::exchange(next, round_up(next + allocation.size, gap) + gap);
  }
  for (const Pointer& pointer : dump.pointers)
    store(&dump.launch.parameters[pointer.offset], dump.allocations[pointer.allocation].base + pointer.delta);
}

std::string problem_of(const Dump& dump, const fs::path& folder) {
  if (!dump.handles.empty()) return "it uses textures or surfaces, whose contents a dump does not hold";
  if (dump.allocations.empty()) return "it holds no memory";
  if (!fs::is_directory(folder / output_folder)) return fmt::format("it has no {}", output_folder);
  for (const Allocation& allocation : dump.allocations) {
    if (!fs::exists(folder / output_folder / allocation.file()))
      return fmt::format("its {} lacks {}", output_folder, allocation.file());
  }
  return {};
}

class Importer {
 public:
  Importer(const fs::path& draft, const trace::Header& header, CodeIndex code)
      : writer_(draft, header), code_(std::move(code)) {
    writer_.set_device({.origin = trace::Origin::other, .name = "a d4r dump"});
  }

  /// Each dump stands alone: its allocations are made for its launch, and destroyed after it.
  void add(Dump dump, ImportedDump& imported) {
    if (!imported.problem.empty() && !std::exchange(blind_, true)) {
      writer_.append(trace::BlindSpot{
          "the last whole dump", "the others lack gpu-output, or the contents of textures and surfaces"});
    }
    imported.has_code = code_.contains(dump.kernel);
    dump.launch.kernel = kernel_for(dump, imported.folder);
    trace::Step step{.number = ++steps_, .operation = dump.launch};
    trace::Contents inputs;
    const trace::ResourceId first = resources_ + 1;
    for (const Allocation& allocation : dump.allocations) {
      writer_.append(
          trace::Resource{.id = ++resources_, .size = allocation.size, .address = allocation.base});
      const std::vector<Hash> before = put_pages(imported.folder / allocation.file(), allocation.size);
      const std::vector<Hash> after =
          blind_ ? before : put_pages(imported.folder / output_folder / allocation.file(), allocation.size);
      for (uint32_t page = 0; page < before.size(); ++page) {
        if (before[page] != trace::zero_page()) inputs.pages.push_back({resources_, page, before[page]});
        if (after[page] != before[page]) step.changes.push_back({resources_, page, after[page]});
      }
    }
    writer_.append(inputs);
    writer_.append(step);
    for (trace::ResourceId id = first; id <= resources_; ++id) writer_.append(trace::DestroyResource{id});
  }

  void finish() { writer_.finish({.complete = true}); }

 private:
  std::vector<Hash> put_pages(const fs::path& path, uint64_t size) {
    const File file = File::open(path);
    if (file.size() != size)
      fail("{} has {} bytes, but the manifest says {}", path.string(), file.size(), size);
    std::vector<Hash> hashes;
    Bytes page;
    for (uint64_t at = 0; at < size; at += page.size()) {
      page.resize(std::min<uint64_t>(trace::page_size, size - at));
      file.read_at(at, page);
      writer_.put_page(hashes.emplace_back(trace::hash_page(page)), page);
    }
    return hashes;
  }

  /// An empty path stands for the module with no code.
  trace::ModuleId module_for(const fs::path& file) {
    const auto [entry, is_new] = modules_.try_emplace(file, modules_.size() + 1);
    if (is_new)
      writer_.append(
          trace::Module{entry->second, writer_.put_blob(file.empty() ? Bytes() : read_file(file))});
    return entry->second;
  }

  /// Cuts the padding after the last parameter off the dump's arguments.
  const KernelCode& code_for(Dump& dump, const fs::path& folder) const {
    const std::vector<KernelCode>& found = code_.at(dump.kernel);
    const KernelCode& code = found[0];
    if (found.size() > 1) {
      fail("{} and {} both define {}; give only the one that ran", code.file.string(), found[1].file.string(),
           printable(dump.kernel));
    }
    const uint64_t size = engine::parameter_bytes(code.parameters);
    Bytes& arguments = dump.launch.parameters;
    if (!engine::fills_arguments(size, arguments.size())) {
      fail("{} has {} bytes, but {} in {} takes {}", (folder / arguments_file).string(), arguments.size(),
           printable(dump.kernel), code.file.string(), size);
    }
    arguments.resize(size);
    return code;
  }

  trace::KernelId kernel_for(Dump& dump, const fs::path& folder) {
    KernelCode code{.parameters = {{0, static_cast<uint32_t>(dump.launch.parameters.size())}}};
    if (code_.contains(dump.kernel)) code = code_for(dump, folder);
    const auto [entry, is_new] =
        kernels_.try_emplace({dump.kernel, dump.launch.parameters.size()}, kernels_.size() + 1);
    if (is_new)
      writer_.append(trace::Kernel{entry->second, module_for(code.file), dump.kernel, code.parameters});
    return entry->second;
  }

  trace::Writer writer_;
  CodeIndex code_;
  std::map<fs::path, trace::ModuleId> modules_;
  std::map<std::pair<std::string, size_t>, trace::KernelId> kernels_;
  trace::ResourceId resources_ = 0;
  uint64_t steps_ = 0;
  bool blind_ = false;
};

}  // namespace

std::vector<ImportedDump> import_dumps(const ImportOptions& options) {
  std::vector<std::pair<ImportedDump, Dump>> dumps;
  for (const fs::path& folder : find_dumps(options.folder)) {
    Dump dump = read_dump(folder);
    assign_addresses(dump);
    ImportedDump imported{.folder = folder, .problem = problem_of(dump, folder)};
    dumps.emplace_back(std::move(imported), std::move(dump));
  }
  std::stable_partition(dumps.begin(), dumps.end(),
                        [](const auto& entry) { return entry.first.problem.empty(); });
  OutputFile output(options.trace, trace::output_kind(trace::Maker::import));
  CodeIndex code = index_modules(options.modules);
  Importer importer(output.draft(), options.header, std::move(code));
  std::vector<ImportedDump> result;
  for (auto& [imported, dump] : dumps) importer.add(std::move(dump), result.emplace_back(imported));
  importer.finish();
  output.publish();
  return result;
}

}  // namespace lockstep::tools::d4r
