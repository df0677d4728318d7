#include "replay/native_folder.h"

#include <algorithm>

#include "base/file.h"
#include "module/image.h"

namespace lockstep::replay {
namespace {

/// Our own modules and resources count down from here, far from a trace's.
constexpr uint32_t highest_id = UINT32_MAX;

struct SharedVariable {
  trace::ResourceId recorded = 0;
  trace::ResourceId native = 0;
  uint64_t size = 0;
};

}  // namespace

NativeFolder read_native_folder(const std::filesystem::path& folder, const std::string& engine,
                                const std::set<std::string>& kernels) {
  std::error_code error;
  const std::filesystem::directory_iterator listing(folder, error);
  if (error) fail("cannot read the native folder {}: {}", folder.string(), error.message());
  // Sorted, so that NAME.cubin is preferred to NAME.ptx.
  const std::set<std::filesystem::path> files(begin(listing), end(listing));

  NativeFolder natives;
  for (const std::filesystem::path& file : files) {
    if (file.filename() == "d4r-kernels.txt") {
      fail("{}: this version cannot apply a manifest; remove it to replace kernels by name", file.string());
    }
    const std::string kernel = file.stem().string();
    const bool runs_here = file.extension() == ".ptx" || (file.extension() == ".cubin" && engine == "cuda");
    if (runs_here && kernels.contains(kernel) && !natives.by_kernel.contains(kernel)) {
      Bytes image = read_file(file);
      constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
      if (as_text(image).starts_with(byte_order_mark))
        image.erase(image.begin(), image.begin() + byte_order_mark.size());
      natives.by_kernel[kernel] = {file, std::move(image)};
    } else {
      natives.unused.push_back(file.filename().string());
    }
  }
  return natives;
}

void NativeKernels::prepare(const trace::Kernel& kernel) {
  const auto [entry, is_new] = loaded_.try_emplace(kernel.name);
  Loaded& loaded = entry->second;
  if (is_new) {
    const NativeFolder::Replacement& replacement = folder_.by_kernel.at(kernel.name);
    loaded.id = highest_id - loaded_.size();
    try {
      engine_.load_module(loaded.id, replacement.image);
      loaded.variables = module::variable_names(replacement.image, UINT32_MAX);
    } catch (const Error& error) {
      loaded.failure = fmt::format("{} does not load: {}", replacement.path.string(), error.what());
    }
  }
  if (!loaded.failure.empty()) throw Unsupported(loaded.failure);
}

void NativeKernels::launch(const trace::Kernel& kernel, const trace::Launch& launch,
                           const trace::State& state) {
  const Loaded& loaded = loaded_.at(kernel.name);
  std::vector<SharedVariable> shared;
  const auto unbind = [&] {
    for (const SharedVariable& variable : shared) engine_.destroy_resource(variable.native);
  };
  const auto copy = [&](trace::ResourceId from, trace::ResourceId to, uint64_t size) {
    engine_.copy({.from = {from, 0, size, size}, .to = {to, 0, size, size}, .extent = {size}}, {});
  };
  try {
    for (const std::string& name : loaded.variables) {
      const std::vector<trace::ResourceId>& candidates = state.variables_of(kernel.module);
      const auto recorded = std::ranges::find(
          candidates, name, [&](trace::ResourceId id) { return state.live(id).resource.name; });
      if (recorded == candidates.end()) continue;
      const auto id = static_cast<trace::ResourceId>(highest_id - shared.size());
      shared.push_back({*recorded, id, engine_.bind_variable(id, loaded.id, name).size});
      if (shared.back().size != state.live(*recorded).resource.size) {
        fail<Unsupported>("the replacement's variable {} has another size than the recorded one", name);
      }
      copy(*recorded, id, shared.back().size);
    }
    engine_.launch({kernel.id, loaded.id, kernel.name, kernel.parameters}, launch);
    for (const SharedVariable& variable : shared) copy(variable.native, variable.recorded, variable.size);
  } catch (const Unsupported&) {
    unbind();
    throw;
  }
  unbind();
}

}  // namespace lockstep::replay
