#include "trace/module_ptx.h"

#include "base/error.h"
#include "base/parse.h"

namespace lockstep::trace {

uint32_t architecture_number(std::string_view name) {
  return name.starts_with("sm_") ? parse_number<uint32_t>(name.substr(3)).value_or(0) : 0;
}

std::optional<module::Ptx> ptx_of(ByteView image, const Device& device) try {
  const uint32_t architecture = architecture_number(device.architecture);
  if (device.origin == Origin::nvidia) return module::ptx_for_gpu(image, architecture);
  if (device.origin == Origin::cpu) return module::ptx_for_interpreter(image, architecture);

  // Another library may wrap NVIDIA's driver, or be a shim with a choice of its own. Only PTX that is the
  // source either way is certain. A shim takes PTX even if no GPU of the architecture that it claims would.
  const bool suits_gpu = module::gpus_choose_alike(image, architecture, architecture);
  std::optional<module::Ptx> ptx =
      suits_gpu ? module::ptx_for_gpu(image, architecture) : module::ptx_for_interpreter(image, UINT32_MAX);
  if (ptx && !ptx->is_only && module::find_ptx(image)) ptx->is_source = false;
  return ptx;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace lockstep::trace
