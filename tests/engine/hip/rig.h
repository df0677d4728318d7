#pragma once

// The hip engine over the mock.

#include <cstdlib>

#include "base/file.h"
#include "engine/hip/hip_engine.h"
#include "tests/support/trace_builder.h"

namespace lockstep::engine::hip {

constexpr image::TexelFormat rgb10a2{image::ChannelKind::unorm, 10, 4};
constexpr uint64_t recorded_address = 0x7f12'0000'0200;

inline std::string mock_library(int major = 7) {
  return fmt::format("{}/tests/engine/hip/rocm{}/libamdhip64.so.{}", LOCKSTEP_BUILD_DIR, major, major);
}

inline Bytes noise(size_t size, uint32_t seed) {
  Bytes bytes(size);
  for (uint8_t& byte : bytes) byte = (seed = seed * 1664525 + 1013904223) >> 24;
  return bytes;
}

inline uint64_t add_buffer(Engine& engine, trace::ResourceId id, uint64_t size) {
  const uint64_t address = engine.reserve({recorded_address + (uint64_t{id} << 30), size});
  engine.create_buffer(id, address, size);
  return address;
}

inline Bytes contents(Engine& engine, trace::ResourceId id, uint64_t size) {
  Bytes bytes(size);
  engine.read(id, 0, bytes);
  return bytes;
}

/// A real code object's kernel, whose twin is `body`. That finds an address in %out and a word in %in.
struct Port {
  explicit Port(const std::string& body) {
    write_file(twins / "scale.ptx", as_bytes(R"(.version 8.0
        .target sm_89
        .address_size 64
        .global .u32 d4r_grid_x = 7;
        .entry scale(.param .u8 flag, .param .u64 out, .param .align 8 .b8 in[16], .param .u32 last) {
          .reg .b64 %out, %in; .reg .b32 %r<4>;
          ld.param.u64 %out, [out]; ld.param.u64 %in, [in];)" +
                                             body + "ret; }"));
    setenv("HIP_MOCK_TWINS", twins.path().c_str(), 1);
    const std::string path = LOCKSTEP_SOURCE_DIR "/tests/module/fixtures/gfx1201.hsaco";
    listing = engine->load_native(kernel.module, path, read_file(path));
  }

  /// Returns the first word at %out.
  uint32_t run(uint64_t in, trace::Launch launch = {}) const {
    launch.parameters = test::pack(uint64_t{0}, out, in, uint64_t{0}, 0);
    engine->launch(kernel, launch);
    return load<uint32_t>(contents(*engine, 1, 4).data());
  }

  TemporaryFolder twins;
  std::unique_ptr<Engine> engine = create({mock_library()});
  uint64_t out = add_buffer(*engine, 1, 1024);
  trace::Kernel kernel{1, 1, "scale", {{0, 1}, {8, 8}, {16, 16}, {32, 4}}};
  NativeModule listing;
};

/// Sets an environment variable for a scope.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) { setenv(name, value.c_str(), 1); }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { unsetenv(name_); }

 private:
  const char* name_;
};

}  // namespace lockstep::engine::hip
