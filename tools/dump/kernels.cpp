#include "tools/dump/kernels.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/kernels/short_names.h"
#include "base/names.h"
#include "base/parse.h"
#include "module/ptx/slices.h"
#include "replay/module_facts.h"
#include "trace/seek.h"

namespace lockstep::tools {
namespace {

/// Removes what only_reachable() leaves of the rest: blank lines, and comments between the functions.
std::string without_gaps(const std::string& ptx) {
  std::string text;
  int64_t depth = 0;
  for (const std::string& line : split(ptx, '\n')) {
    const std::string_view code = std::string_view(line).substr(0, line.find("//"));
    const bool is_blank = code.find_first_not_of(" \t\r") == std::string_view::npos;
    depth += std::ranges::count(code, '{') - std::ranges::count(code, '}');
    if (!is_blank || depth != 0 || line.find("*/") != std::string::npos) {
      text += line + '\n';
    } else if (!text.empty() && !text.ends_with("\n\n")) {
      text += '\n';
    }
  }
  if (text.ends_with("\n\n")) text.pop_back();
  return text;
}

}  // namespace

std::vector<std::string> kernel_names(const trace::Census& census) {
  std::vector<std::string> names(census.kernels.size());
  std::ranges::transform(census.kernels, names.begin(), [](const auto& row) { return row.kernel.name; });
  return names;
}

void require_kernels(const trace::Reader& reader, const trace::Census& census, const KernelFilter& filter) {
  const std::vector<std::string> names = kernel_names(census);
  const std::string path = reader.file().path().string();
  for (const std::string& pattern : filter.only) {
    if (std::ranges::none_of(names, [&](const std::string& name) { return kernel_matches(pattern, name); }))
      fail("no kernel in {} matches '{}'; `lockstep info` lists them", path, pattern);
  }
  if (names.empty()) fail("{} has no kernel", path);
  if (std::ranges::none_of(names, [&](const std::string& name) { return filter.takes(name); }))
    fail("--skip-kernel leaves no kernel of {}", path);
}

std::string ptx_of_kernels(const trace::Reader& reader, const KernelFilter& filter,
                           trace::ModuleId only_module) {
  const trace::Census census = take_census(reader);
  require_kernels(reader, census, filter);
  const trace::Module* holder = nullptr;
  std::set<std::string, std::less<>> names;
  for (const trace::KernelCount& row : census.kernels) {
    if (row.load == 0 || (only_module != 0 && row.kernel.module != only_module) ||
        !filter.takes(row.kernel.name))
      continue;
    const trace::Module& loaded = census.modules[row.load - 1];
    // A program may load one image many times.
    if (holder != nullptr && holder->image.pages != loaded.image.pages)
      fail("modules {} and {} both have such kernels; choose one with --module", holder->id, loaded.id);
    if (holder == nullptr) holder = &loaded;
    names.insert(row.kernel.name);
  }
  if (holder == nullptr) fail("module {} has no such kernel", only_module);
  trace::State().validate(*holder);
  const module::ptx::Slices kept(
      module::ptx::only_reachable(replay::readable_ptx(reader.read_blob(holder->image), reader.device()),
                                  [&](std::string_view name) { return names.contains(name); }));
  const std::set<std::string> defined = kept.kernels();
  for (const std::string& name : names) {
    if (!defined.contains(name)) fail("{} has no PTX", ShortNames(kernel_names(census))(name));
  }
  return without_gaps(kept.text());
}

}  // namespace lockstep::tools
