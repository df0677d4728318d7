#include "replay/module_code.h"

#include "module/ptx/slices.h"
#include "trace/module_ptx.h"

namespace lockstep::replay {
namespace {

using Kind = ModuleCode::Kind;

/// For an NVIDIA GPU that is not of the recording device's model.
std::vector<ModuleCode> code_for_gpu(ByteView image, const trace::Device& recorded_on,
                                     uint32_t architecture) try {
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
  return {{.ptx = module::retarget(ptx->text, architecture)}, {.kind = Kind::other_part}};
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
  if (engine.runs_cubins)
    return code_for_gpu(image, recorded_on, trace::architecture_number(engine.architecture));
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
  return {.ptx = module::retarget(module::ptx::only_reachable(ptx->text, is_wanted), architecture)};
}

}  // namespace lockstep::replay
