// A program of any length: frames of an upload, launches and a readback, over buffers that come and go.
//
// With --trace FILE it calls no driver, and writes the trace that recording it would give, with goldens
// computed here. That is how a million steps are had in seconds. With --wrong 1 every launch's golden is off.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "corpora/common/gpu.h"
#include "corpora/common/program.h"
#include "trace/writer.h"

namespace {

using namespace lockstep;
using namespace lockstep::corpus;

constexpr uint32_t kernel_count = 40;
constexpr uint32_t threads = 32;
using Values = std::array<uint32_t, threads>;

/// out[i] = 3 * in[i] + seed + i. The sizes are those that a library's kernel would be given.
struct Parameters {
  uint64_t out = 0;
  uint64_t in = 0;
  uint32_t seed = 0;
  std::array<uint32_t, 11> sizes{threads, 1, 1, 1, threads, threads, threads};
};

std::string kernel_name(uint32_t kernel) {
  return fmt::format("_ZN7network5layerILi{}EEEvNS_10ParametersE", kernel);
}

std::string module_text() {
  std::string text = ".version 7.0\n.target sm_70\n.address_size 64\n";
  for (uint32_t kernel = 0; kernel < kernel_count; ++kernel) {
    text += ".visible .entry " + kernel_name(kernel) + R"((.param .align 8 .b8 p[64]) {
  .reg .b64 %out, %in, %offset; .reg .b32 %i, %seed, %value;
  ld.param.u64 %out, [p]; ld.param.u64 %in, [p+8]; ld.param.u32 %seed, [p+16];
  mov.u32 %i, %tid.x; mul.wide.u32 %offset, %i, 4;
  add.u64 %in, %in, %offset; add.u64 %out, %out, %offset;
  ld.global.u32 %value, [%in]; mad.lo.u32 %value, %value, 3, %seed; add.u32 %value, %value, %i;
  st.global.u32 [%out], %value;
  ret;
}
)";
  }
  return text;
}

/// Buffers are named by slot.
class Target {
 public:
  virtual ~Target() = default;
  /// Frees what was in the slot.
  virtual void allocate(size_t slot) = 0;
  virtual void upload(size_t slot, const Values& values) = 0;
  virtual void launch(uint32_t kernel, size_t out, size_t in, uint32_t seed) = 0;
  /// Ends a frame.
  virtual void read_back(size_t slot) = 0;
};

class OnDriver final : public Target {
 public:
  OnDriver(const std::string& text, size_t slots)
      : module_({text.data(), text.data() + text.size() + 1}), buffers_(slots) {
    for (uint32_t kernel = 0; kernel < kernel_count; ++kernel)
      kernels_.push_back(module_.kernel(kernel_name(kernel).c_str()));
  }

  void allocate(size_t slot) override { buffers_[slot] = std::make_unique<Buffer>(sizeof(Values)); }

  void upload(size_t slot, const Values& values) override {
    CU(cuMemcpyHtoD, buffers_[slot]->address, values.data(), sizeof values);
  }

  void launch(uint32_t kernel, size_t out, size_t in, uint32_t seed) override {
    Parameters parameters{buffers_[out]->address, buffers_[in]->address, seed};
    void* pointer = &parameters;
    CU(cuLaunchKernel, kernels_[kernel], 1, 1, 1, threads, 1, 1, 0, nullptr, &pointer, nullptr);
  }

  void read_back(size_t slot) override {
    Values values{};
    CU(cuMemcpyDtoH, values.data(), buffers_[slot]->address, sizeof values);
  }

 private:
  Context context_{Context::Kind::primary};
  Module module_;
  std::vector<CUfunction> kernels_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
};

class InTrace final : public Target {
 public:
  InTrace(const std::string& path, size_t slots, uint32_t error)
      : writer_(path, {.command = {"long_run"}}), buffers_(slots), error_(error) {
    writer_.set_device({.name = "Computed by long_run"});
    writer_.append(trace::Module{1, writer_.put_blob(as_bytes(module_text()))});
    for (uint32_t kernel = 0; kernel < kernel_count; ++kernel)
      writer_.append(trace::Kernel{kernel + 1, 1, kernel_name(kernel), {{0, sizeof(Parameters)}}});
  }

  void allocate(size_t slot) override {
    if (buffers_[slot].id != 0) {
      log("cuMemFree_v2", {buffers_[slot].address()});
      writer_.append(trace::DestroyResource{buffers_[slot].id});
    }
    buffers_[slot] = {++last_id_};
    log("cuMemAlloc_v2", {host_address, sizeof(Values)});
    writer_.append(
        trace::Resource{.id = last_id_, .size = sizeof(Values), .address = buffers_[slot].address()});
  }

  void upload(size_t slot, const Values& values) override {
    log("cuMemcpyHtoD_v2", {buffers_[slot].address(), host_address, sizeof values});
    const trace::Blob data = store(slot, values);
    step(trace::Copy{.to = {buffers_[slot].id}, .extent = {sizeof values}, .host_data = data},
         {{buffers_[slot].id, 0, data.pages[0]}});
  }

  void launch(uint32_t kernel, size_t out, size_t in, uint32_t seed) override {
    log("cuCtxGetCurrent", {host_address});
    log("cuLaunchKernel", {0x5555'0000'0000U + 256 * kernel, 1, 1, 1, threads, 1, 1, 0, 0, host_address, 0});
    Values values{};
    for (uint32_t i = 0; i < threads; ++i) values[i] = 3 * buffers_[in].values[i] + seed + i + error_;
    Bytes block(sizeof(Parameters));
    lockstep::store(block.data(), Parameters{buffers_[out].address(), buffers_[in].address(), seed});
    step(trace::Launch{.kernel = kernel + 1, .block = {threads}, .parameters = std::move(block)},
         {{buffers_[out].id, 0, store(out, values).pages[0]}});
  }

  void read_back(size_t slot) override {
    log("cuMemcpyDtoH_v2", {host_address, buffers_[slot].address(), sizeof(Values)});
    step(trace::Copy{.from = {buffers_[slot].id},
                     .extent = {sizeof(Values)},
                     .host_data = store(slot, buffers_[slot].values)},
         {});
    ++frame_;
  }

  void finish() { writer_.finish({.complete = true}); }

 private:
  static constexpr uint64_t host_address = 0x7ffc'0000'1000;

  struct Slot {
    trace::ResourceId id = 0;
    Values values{};

    /// Never used again, which is the harder case for replay.
    uint64_t address() const { return 0x7f00'0000'0000 + uint64_t{512} * id; }
  };

  trace::Blob store(size_t slot, const Values& values) {
    buffers_[slot].values = values;
    return writer_.put_blob({reinterpret_cast<const uint8_t*>(values.data()), sizeof values});
  }

  void log(const char* name, std::vector<uint64_t> arguments) {
    const uint64_t calls = writer_.totals().calls;
    writer_.log({name, 1, 2000 * calls + calls * calls % 1009, 0, std::move(arguments)});
  }

  void step(trace::Operation operation, std::vector<trace::PageChange> changes) {
    writer_.append(trace::Step{.number = writer_.totals().steps + 1,
                               .frame = frame_,
                               .call = writer_.totals().calls,
                               .operation = std::move(operation),
                               .changes = std::move(changes)});
  }

  trace::Writer writer_;
  std::vector<Slot> buffers_;
  uint32_t error_;
  trace::ResourceId last_id_ = 0;
  uint64_t frame_ = 1;
};

/// Every tenth launch writes to a new buffer.
void play(Target& target, uint32_t frames, uint32_t steps_per_frame, size_t slots) {
  for (size_t slot = 0; slot < slots; ++slot) target.allocate(slot);
  uint32_t launches = 0;
  for (uint32_t frame = 1; frame <= frames; ++frame) {
    target.upload(launches % slots, {frame});
    for (uint32_t step = 2; step < steps_per_frame; ++step) {
      const size_t in = launches % slots;
      const size_t out = ++launches % slots;
      if (launches % 10 == 0) target.allocate(out);
      target.launch(launches % kernel_count, out, in, launches);
    }
    target.read_back(launches % slots);
  }
}

void run(const Options& options) {
  const auto count = [&](const char* name) { return static_cast<uint32_t>(std::stoul(options.at(name))); };
  const size_t slots = std::max(count("--allocations"), 2U);
  if (const std::string& path = options.at("--trace"); !path.empty()) {
    InTrace target(path, slots, count("--wrong"));
    play(target, count("--frames"), count("--steps-per-frame"), slots);
    target.finish();
  } else {
    driver = open_driver();
    OnDriver target(module_text(), slots);
    play(target, count("--frames"), count("--steps-per-frame"), slots);
  }
}

}  // namespace

int main(int argc, char** argv) {
  return run_program(argc, argv,
                     {{"--frames", "10"},
                      {"--steps-per-frame", "100"},
                      {"--allocations", "100"},
                      {"--trace", ""},
                      {"--wrong", "0"}},
                     run);
}
