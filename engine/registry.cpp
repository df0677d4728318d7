#include "engine/registry.h"

#include "engine/cpu/cpu_engine.h"
#include "engine/driver/driver_engine.h"
#include "engine/hip/hip_engine.h"

namespace lockstep::engine {

std::unique_ptr<Engine> create(const std::string& name, const Settings& settings) {
  if (name == "cpu") return cpu::create(settings);
  if (name == "shim") return driver::create_shim(settings);
  if (name == "hip") return hip::create(settings);
  if (name == "cuda") return driver::create(settings);
  fail<Unavailable>("there is no engine named {}", name);
}

}  // namespace lockstep::engine
