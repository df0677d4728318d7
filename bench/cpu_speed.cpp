// Measures the cpu engine on one core, beside the same loops in scalar C++. Both must give the same bits.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "base/vector_level.h"
#include "engine/cpu/cpu_engine.h"

namespace {

using namespace lockstep;
using Floats = std::vector<float>;

constexpr int side = 1024;
constexpr int radius = 2;
constexpr int block = 256;
constexpr int runs = 9;

/// The weights are the image's first 25 values, and its edges are clamped.
constexpr const char* convolution = R"(
  mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ntid.x; mov.u32 %r3, %tid.x; mad.lo.s32 %x, %r1, %r2, %r3;
  mov.u32 %r1, %ctaid.y; mov.u32 %r2, %ntid.y; mov.u32 %r3, %tid.y; mad.lo.s32 %y, %r1, %r2, %r3;
  mov.f32 %sum, 0f00000000; mov.u64 %weight, %in; mov.u32 %j, -2;
rows:
  add.s32 %r1, %y, %j; max.s32 %r1, %r1, 0; min.s32 %r1, %r1, 1023; shl.b32 %r1, %r1, 10; mov.u32 %i, -2;
columns:
  add.s32 %r2, %x, %i; max.s32 %r2, %r2, 0; min.s32 %r2, %r2, 1023; add.s32 %r2, %r1, %r2;
  mul.wide.s32 %at, %r2, 4; add.s64 %at, %in, %at; ld.global.f32 %a, [%at]; ld.global.f32 %b, [%weight];
  mul.rn.f32 %a, %a, %b; add.rn.f32 %sum, %sum, %a;
  add.s64 %weight, %weight, 4; add.s32 %i, %i, 1; setp.le.s32 %p, %i, 2; @%p bra columns;
  add.s32 %j, %j, 1; setp.le.s32 %p, %j, 2; @%p bra rows;
  mad.lo.s32 %r1, %y, 1024, %x; mul.wide.s32 %at, %r1, 4; add.s64 %at, %out, %at; st.global.f32 [%at], %sum;)";

[[gnu::noinline]] void convolve(const Floats& in, Floats& out) {
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      float sum = 0;
      const float* weight = in.data();
      for (int j = -radius; j <= radius; ++j) {
        const int row = std::clamp(y + j, 0, side - 1) * side;
        for (int i = -radius; i <= radius; ++i) sum += in[row + std::clamp(x + i, 0, side - 1)] * *weight++;
      }
      out[y * side + x] = sum;
    }
  }
}

/// Each thread adds up its part of the block's share of the image, and each block its threads' sums, in a
/// tree.
constexpr const char* reduction = R"(
  .shared .align 4 .f32 sums[256];
  mov.u32 %y, %ctaid.x; mov.u32 %x, %tid.x; mad.lo.s32 %i, %y, %share, %x; add.s32 %j, %i, %share;
  mov.f32 %sum, 0f00000000;
values:
  mul.wide.s32 %at, %i, 4; add.s64 %at, %in, %at; ld.global.f32 %a, [%at]; add.rn.f32 %sum, %sum, %a;
  add.s32 %i, %i, 256; setp.lt.s32 %p, %i, %j; @%p bra values;
  mov.u32 %r1, sums; shl.b32 %r2, %x, 2; add.s32 %r1, %r1, %r2; st.shared.f32 [%r1], %sum; mov.u32 %j, 128;
tree:
  bar.sync 0; setp.ge.u32 %p, %x, %j; @%p bra idle;
  shl.b32 %r2, %j, 2; add.s32 %r2, %r1, %r2; ld.shared.f32 %a, [%r2]; add.rn.f32 %sum, %sum, %a; st.shared.f32 [%r1], %sum;
idle:
  shr.u32 %j, %j, 1; setp.ne.u32 %p, %j, 0; @%p bra tree;
  setp.ne.u32 %p, %x, 0; @%p ret;
  mul.wide.s32 %at, %y, 4; add.s64 %at, %out, %at; st.global.f32 [%at], %sum;)";

[[gnu::noinline]] void reduce(const Floats& in, Floats& out, int share) {
  for (int number = 0; number < side * side / share; ++number) {
    std::array<float, block> sums;
    for (int thread = 0; thread < block; ++thread) {
      float sum = 0;
      for (int i = thread; i < share; i += block) sum += in[number * share + i];
      sums[thread] = sum;
    }
    for (int half = block / 2; half != 0; half /= 2) {
      for (int thread = 0; thread < half; ++thread) sums[thread] += sums[thread + half];
    }
    out[number] = sums[0];
  }
}

/// Of processor time, in the best run.
double milliseconds(const std::function<void()>& work) {
  double best = 1e9;
  for (int run = 0; run < runs; ++run) {
    const std::clock_t start = std::clock();
    work();
    best = std::min(best, static_cast<double>(std::clock() - start) * 1000 / CLOCKS_PER_SEC);
  }
  return best;
}

double on_engine(const char* body, trace::Launch launch, const Floats& in, const Floats& expected) {
  const auto engine = engine::cpu::create({}, {.cores = 1});
  const size_t bytes = in.size() * sizeof(float);
  const uint64_t address = engine->reserve({0x7f00'0000'0000, 2 * bytes});
  engine->create_buffer(1, address, bytes);
  engine->create_buffer(2, address + bytes, bytes);
  engine->write(1, 0, {reinterpret_cast<const uint8_t*>(in.data()), bytes});
  engine->load_module(1, as_bytes(fmt::format(R"(.version 8.0 .target sm_89 .address_size 64
.entry k(.param .u64 in, .param .u64 out, .param .u32 share) {{
  .reg .pred %p; .reg .b32 %r<4>, %x, %y, %i, %j, %share; .reg .f32 %a, %b, %sum; .reg .b64 %in, %out, %at, %weight;
  ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; ld.param.u32 %share, [share]; {} }})",
                                              body)));
  launch.parameters.resize(24);
  store(launch.parameters.data(), std::array{address, address + bytes, in.size() / launch.grid.count()});
  const double time = milliseconds([&] { engine->launch({1, 1, "k", {{0, 8}, {8, 8}, {16, 4}}}, launch); });
  Floats out(in.size());
  engine->read(2, 0, {reinterpret_cast<uint8_t*>(out.data()), bytes});
  if (out != expected) fail("the engine and the C++ loops disagree");
  return time;
}

void measure(const std::string& name, const char* body, const trace::Launch& launch,
             const std::function<void(const Floats&, Floats&)>& scalar) {
  Floats in(side * side);
  Floats out(in.size());
  std::minstd_rand random(1);
  for (float& value : in) value = static_cast<float>(random() % 1000) / 999;
  const double reference = milliseconds([&] { scalar(in, out); });
  fmt::print("| {} | {:.2f} ms |", name, reference);
  for (const VectorLevel level : {VectorLevel::avx2, VectorLevel::baseline}) {
    limit_vector_level(level);
    const double time = on_engine(body, launch, in, out);
    fmt::print(" {:.2f} ms, {:.1f}× |", time, time / reference);
  }
  fmt::print("\n");
}

}  // namespace

int main() {
  try {
    fmt::print("| 1024 × 1024 floats | scalar C++ | engine, {} | engine, baseline |\n|---|---|---|---|\n",
               to_string(std::min(best_vector_level(), VectorLevel::avx2)));
    measure("5 × 5 convolution", convolution, {.grid = {side / 32, side / 8}, .block = {32, 8}}, convolve);
    for (const uint32_t each : {256, 32, 8, 1}) {
      const uint32_t blocks = side * side / block / each;
      measure(fmt::format("reduction, {} a thread", each), reduction, {.grid = {blocks}, .block = {block}},
              [&](const Floats& in, Floats& out) { reduce(in, out, static_cast<int>(each * block)); });
    }
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
