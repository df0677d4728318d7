#include "capture/interposer/compilation.h"

#include "module/binary/image_size.h"
#include "module/linking.h"

namespace lockstep::capture {
namespace {

using namespace cuda;

bool starts_with(ByteView image, uint32_t magic) {
  return image.size() >= sizeof magic && module::starts_with_magic(image.data(), magic);
}

Bytes compile(const Driver& driver, std::string ptx, JitOptions& jit) {
  CUlinkState link = nullptr;
  const auto count = static_cast<unsigned>(jit.options.size());
  LOCKSTEP_CU(driver, cuLinkCreate, count, jit.options.data(), jit.values.data(), &link);
  const Owned<CUlinkState> owned(link, driver.cuLinkDestroy);
  LOCKSTEP_CU(driver, cuLinkAddData, link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "module", 0, nullptr,
              nullptr);
  void* output = nullptr;
  size_t size = 0;
  LOCKSTEP_CU(driver, cuLinkComplete, link, &output, &size);
  return {static_cast<const uint8_t*>(output), static_cast<const uint8_t*>(output) + size};
}

}  // namespace

JitOptions::JitOptions(unsigned count, const CUjit_option* ids, void* const* given) {
  for (unsigned i = 0; i < count && ids != nullptr && given != nullptr; ++i) {
    const auto number = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(given[i]));
    constexpr uint32_t default_optimization = 4;
    bool matters = false;
    switch (ids[i]) {
      case CU_JIT_GLOBAL_SYMBOL_COUNT: binds_addresses |= number != 0; break;
      case CU_JIT_OPTIMIZATION_LEVEL: matters = number != default_optimization; break;
      case CU_JIT_MAX_REGISTERS:
      case CU_JIT_THREADS_PER_BLOCK:
      case CU_JIT_GENERATE_DEBUG_INFO:
      case CU_JIT_CACHE_MODE:
      case CU_JIT_FAST_COMPILE:
      case CU_JIT_MIN_CTA_PER_SM:
      case CU_JIT_MAX_THREADS_PER_BLOCK:
      case CU_JIT_OVERRIDE_DIRECTIVE_VALUES: matters = number != 0; break;
      default: break;
    }
    if (!matters) continue;
    options.push_back(ids[i]);
    values.push_back(given[i]);
  }
}

void Compilation::check(const char* call, const JitOptions& options) {
  if (options.binds_addresses) outbox_.blind_spot(call, "it resolves symbols to addresses of the program");
}

void Compilation::add_input(CUlinkState link, CUjitInputType type, ByteView input) {
  const std::string_view text = as_text(input);
  if (type == CU_JIT_INPUT_PTX) {
    links_[link].ptx.emplace_back(text.substr(0, text.find('\0')));
  } else {
    links_[link].has_other_inputs = true;
  }
}

void Compilation::complete_link(CUlinkState link, ByteView output) {
  const Link& inputs = links_[link];
  if (inputs.has_other_inputs || inputs.ptx.empty() || !starts_with(output, module::elf_magic)) return;
  ptx_[hash128(module::image_at(output.data()))] = module::join_ptx(inputs.ptx);
}

Bytes Compilation::replacement(const char* call, const Context& context, ByteView image, JitOptions options) {
  if (starts_with(image, module::elf_magic)) {
    const auto found = ptx_.empty() ? ptx_.end() : ptx_.find(hash128(image));
    return found == ptx_.end() ? Bytes() : module::make_fatbin(image, context.architecture(), found->second);
  }
  if (options.options.empty()) return {};
  try {
    if (starts_with(image, module::fatbin_magic)) fail("it is a fatbin");
    const std::string ptx(as_text(image));
    const Bytes cubin = compile(context.driver(), ptx, options);
    if (starts_with(cubin, module::elf_magic)) return module::make_fatbin(cubin, context.architecture(), ptx);
  } catch (const Error& error) {
    outbox_.warn(fmt::format("{}: a module's JIT options are not recorded ({}); replay compiles without them",
                             call, error.what()));
  }
  return {};
}

}  // namespace lockstep::capture
