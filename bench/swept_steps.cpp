// Times a step among live memory. Usage: swept_steps NAME=NUMBER..., with the names of `Shape` below.
// Prints the microseconds of the mean step within frames, and of the mean step that ends one.

#include <chrono>
#include <cstdio>
#include <deque>
#include <map>
#include <stdexcept>
#include <string>

#include "bench/read_kernel.h"
#include "corpora/common/gpu.h"

namespace {

using namespace lockstep::corpus;

constexpr uint64_t mib = 1 << 20;

std::string step_kernel(const std::string& name) {
  return ".visible .entry " + name + R"((.param .u64 table, .param .u32 per_buffer) {
  .reg .b32 %i, %n, %t, %v<4>;
  .reg .b64 %at;
  mov.u32 %i, %ctaid.x; mov.u32 %t, %tid.x; mad.lo.u32 %i, %i, 256, %t;
  ld.param.u32 %n, [per_buffer];
  ld.param.u64 %at, [table];
  div.u32 %t, %i, %n; rem.u32 %n, %i, %n;
  mad.wide.u32 %at, %t, 8, %at;
  ld.global.u64 %at, [%at];
  mad.wide.u32 %at, %n, 16, %at;
  ld.global.v4.u32 {%v0, %v1, %v2, %v3}, [%at];
  mad.lo.u32 %v0, %v3, 1664525, %i; mad.lo.u32 %v1, %v0, 1664525, 1013904223;
  mad.lo.u32 %v2, %v1, 1664525, 1013904223; mad.lo.u32 %v3, %v2, 1664525, 1013904223;
  st.global.v4.u32 [%at], {%v0, %v1, %v2, %v3};
  ret;
}
)";
}

struct Shape {
  uint64_t set_mib = 1024;    ///< The buffers that one step can reach, through a table of their addresses.
  uint64_t buffers = 16;      ///< In a set.
  uint64_t sets = 1;          ///< Allocated.
  uint64_t used = 1;          ///< The sets that steps go round.
  uint64_t arena = 0;         ///< If 1, all buffers are parts of one allocation.
  uint64_t images = 0;        ///< Arrays of 64 MiB, besides.
  uint64_t written_mib = 16;  ///< By each step.
  uint64_t frames = 4;        ///< Timed, after one that is not.
  uint64_t steps = 100;       ///< In a frame.
  uint64_t read = 0;          ///< If 1, each step is followed by a read of as many bytes as are live.
};

Shape parse(int count, char** words) {
  Shape s;
  const std::map<std::string, uint64_t*> fields{{"set_mib", &s.set_mib},
                                                {"buffers", &s.buffers},
                                                {"sets", &s.sets},
                                                {"used", &s.used},
                                                {"arena", &s.arena},
                                                {"images", &s.images},
                                                {"written_mib", &s.written_mib},
                                                {"frames", &s.frames},
                                                {"steps", &s.steps},
                                                {"read", &s.read}};
  for (int i = 1; i < count; ++i) {
    const std::string word = words[i];
    const auto field = fields.find(word.substr(0, word.find('=')));
    if (field == fields.end() || field->first == word) throw std::runtime_error("cannot read " + word);
    *field->second = std::stoull(word.substr(field->first.size() + 1));
  }
  if (s.buffers == 0 || s.used == 0 || s.used > s.sets || s.written_mib > s.set_mib || s.frames == 0 ||
      s.steps < 2)
    throw std::runtime_error("those numbers do not fit together");
  return s;
}

void measure(const Shape& shape) {
  const Context context(Context::Kind::primary);
  const std::string ptx = ".version 6.0\n.target sm_52\n.address_size 64\n" + step_kernel("step") +
                          step_kernel("present") + read_kernel;
  const Module module({ptx.c_str(), ptx.c_str() + ptx.size() + 1});

  const uint64_t buffer_bytes = shape.set_mib * mib / shape.buffers;
  std::deque<Buffer> memory;
  if (shape.arena != 0) memory.emplace_back(shape.sets * shape.set_mib * mib);
  std::vector<CUdeviceptr> addresses(shape.sets * shape.buffers);
  for (size_t i = 0; i < addresses.size(); ++i) {
    addresses[i] =
        shape.arena != 0 ? memory[0].address + i * buffer_bytes : memory.emplace_back(buffer_bytes).address;
    if (i < shape.used * shape.buffers) CU(cuMemsetD32, addresses[i], 0x9e3779b9, buffer_bytes / 4);
  }
  std::deque<Buffer> tables;
  for (uint64_t set = 0; set < shape.used; ++set) {
    const size_t size = shape.buffers * sizeof(CUdeviceptr);
    // Twice the size, so that no table ends where the next starts.
    CU(cuMemcpyHtoD, tables.emplace_back(2 * size + 1024).address, &addresses[set * shape.buffers], size);
  }
  std::deque<Image> images;
  for (uint64_t i = 0; i < shape.images; ++i)
    images.emplace_back(lockstep::corpus::Extent{4096, 2048}, CU_AD_FORMAT_HALF, 4);

  // The baseline's read is of one linear buffer, which is the fastest that there is.
  const uint64_t live = (shape.sets * shape.set_mib + shape.images * 64) * mib;
  CUdeviceptr whole = shape.read != 0 ? memory.emplace_back(live).address : 0;
  if (shape.read != 0) CU(cuMemsetD32, whole, 0x9e3779b9, live / 4);

  CUfunction kernels[] = {module.kernel("step"), module.kernel("present")};
  CUfunction read = module.kernel("read");
  auto per_buffer = static_cast<uint32_t>(buffer_bytes / 16);
  double microseconds[2] = {};
  for (uint64_t step = 0; step < (shape.frames + 1) * shape.steps; ++step) {
    const int ends_frame = (step + 1) % shape.steps == 0 ? 1 : 0;
    const auto start = std::chrono::steady_clock::now();
    void* parameters[] = {&tables[step % shape.used].address, &per_buffer};
    CU(cuLaunchKernel, kernels[ends_frame], shape.written_mib * mib / 4096, 1, 1, 256, 1, 1, 0, nullptr,
       parameters, nullptr);
    void* source = &whole;
    if (shape.read != 0)
      CU(cuLaunchKernel, read, live / 16384, 1, 1, 256, 1, 1, 0, nullptr, &source, nullptr);
    CU(cuStreamSynchronize, nullptr);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    if (step >= shape.steps) microseconds[ends_frame] += time.count();
  }
  const auto frames = static_cast<double>(shape.frames);
  std::printf("%.1f %.1f\n", microseconds[0] / frames / static_cast<double>(shape.steps - 1),
              microseconds[1] / frames);
}

}  // namespace

int main(int count, char** words) try {
  const Shape shape = parse(count, words);
  driver = open_driver();
  measure(shape);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
