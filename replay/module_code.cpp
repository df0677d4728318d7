#include "replay/module_code.h"

#include "base/parse.h"
#include "module/ptx/slices.h"
#include "trace/module_ptx.h"

namespace lockstep::replay {
namespace {

using Kind = ModuleCode::Kind;

/// 87 for "8.7"; 0 for text of another form.
uint32_t version_number(std::string_view text) {
  const std::vector<std::string> parts = split(text, '.');
  if (parts.size() != 2 || parts[1].size() != 1) return 0;
  return parse_number<uint32_t>(parts[0] + parts[1]).value_or(0);
}

/// The newest version of PTX that a driver such as "CUDA 13.0" compiles; 0 if that is not known.
uint32_t newest_ptx_version(std::string_view driver) {
  constexpr std::string_view prefix = "CUDA ";
  const uint32_t cuda = driver.starts_with(prefix) ? version_number(driver.substr(prefix.size())) : 0;
  if (cuda < 110) return 0;
  // CUDA 12.0 came with 8.0, and 13.0 with 9.0. Only 12.6 brought no new version.
  return cuda - 40 - (cuda >= 126 && cuda < 130 ? 1 : 0);
}

/// With a header that this GPU and its driver accept. Libraries are often built with a newer toolkit.
std::string fitted(std::string ptx, uint32_t architecture, std::string_view driver) {
  const uint32_t newest = newest_ptx_version(driver);
  const size_t start = ptx.find_first_of("0123456789", ptx.find(".version"));
  if (newest != 0 && start != std::string::npos) {
    const size_t size = ptx.find_first_not_of("0123456789.", start) - start;
    if (version_number(std::string_view(ptx).substr(start, size)) > newest)
      ptx.replace(start, size, fmt::format("{}.{}", newest / 10, newest % 10));
  }
  return module::retarget(std::move(ptx), architecture);
}

/// For an NVIDIA GPU that is not of the recording device's model.
std::vector<ModuleCode> code_for_gpu(ByteView image, const trace::Device& recorded_on,
                                     const engine::Description& engine) try {
  const uint32_t architecture = trace::architecture_number(engine.architecture);
  const uint32_t recorded = trace::architecture_number(recorded_on.architecture);
  const bool chooses_alike =
      recorded == architecture || module::gpus_choose_alike(image, recorded, architecture);
  if (chooses_alike && recorded_on.origin == trace::Origin::nvidia) return {ModuleCode()};
  const std::optional<module::Ptx> ptx = trace::ptx_of(image, recorded_on);
  if (!ptx || !ptx->is_source) return {{.kind = chooses_alike && !ptx ? Kind::recorded : Kind::other_part}};
  if (module::gpus_choose_alike(image, architecture, architecture)) {
    const std::optional<module::Ptx> own = module::ptx_for_gpu(image, architecture);
    if (own && own->is_source && own->text == ptx->text) return {ModuleCode()};
  }
  return {{.ptx = fitted(ptx->text, architecture, engine.driver)}, {.kind = Kind::other_part}};
} catch (const Error&) {
  return {{.kind = Kind::other_part}};  // A driver may load what we cannot unpack.
}

}  // namespace

std::vector<ModuleCode> code_for(ByteView image, const trace::Device& recorded_on,
                                 const engine::Description& engine) {
  const bool is_same_device =
      engine.device == recorded_on.name && engine.architecture == recorded_on.architecture;
  if (is_same_device && (engine.runs_cubins || recorded_on.origin != trace::Origin::nvidia))
    return {ModuleCode()};
  if (engine.runs_cubins) return code_for_gpu(image, recorded_on, engine);
  std::optional<module::Ptx> ptx = trace::ptx_of(image, recorded_on);
  if (!ptx) return {ModuleCode()};
  // Where it can, a shim gets the image just as the program would give it.
  return {{ptx->is_source ? Kind::recorded : Kind::nearest_ptx, ptx->is_only ? "" : std::move(ptx->text),
           ptx->architecture}};
}

ModuleCode code_for_trial(ByteView image, const trace::Device& recorded_on, const KernelNames& kernels) {
  const std::optional<module::Ptx> ptx = trace::ptx_of(image, recorded_on);
  if (!ptx || ptx->is_source) return {};
  // A library's module takes minutes to compile whole, and fails for one kernel that needs a newer GPU.
  const uint32_t architecture = trace::architecture_number(recorded_on.architecture);
  KernelNames wanted = kernels;
  try {
    for (std::string& name : module::variable_names(image, architecture)) wanted.insert(std::move(name));
  } catch (const Error&) {
    wanted = kernels;  // Then the recorder found none either.
  }
  const auto is_wanted = [&](std::string_view name) { return wanted.contains(std::string(name)); };
  return {.ptx = fitted(module::ptx::only_reachable(ptx->text, is_wanted), architecture, recorded_on.driver)};
}

}  // namespace lockstep::replay
