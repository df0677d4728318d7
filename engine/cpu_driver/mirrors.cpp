#include "engine/cpu_driver/mirrors.h"

namespace lockstep::engine::cpu::libcuda {

void Mirrors::add(trace::ResourceId id, uint64_t host_address, uint64_t size) {
  if (size > largest)
    fail<Unsupported>("the CPU driver's kernels reach host ranges of at most {} bytes", largest);
  Mirror mirror{reinterpret_cast<uint8_t*>(host_address), Bytes(size)};
  engine_.read(id, 0, mirror.held);
  mirrors_.emplace(id, std::move(mirror));
}

void Mirrors::from_host(trace::ResourceId wanted) {
  for (auto& [id, mirror] : mirrors_) {
    auto& [host, held] = mirror;
    if ((wanted != all && wanted != id) || std::memcmp(held.data(), host, held.size()) == 0) continue;
    std::memcpy(held.data(), host, held.size());
    engine_.write(id, 0, held);
  }
}

void Mirrors::to_host(trace::ResourceId wanted) {
  for (auto& [id, mirror] : mirrors_) {
    if (wanted != all && wanted != id) continue;
    Bytes now(mirror.held.size());
    engine_.read(id, 0, now);
    if (now == mirror.held) continue;
    for (size_t i = 0; i < now.size(); ++i) {
      if (now[i] != mirror.held[i]) mirror.host[i] = now[i];
    }
    mirror.held = std::move(now);
  }
}

}  // namespace lockstep::engine::cpu::libcuda
