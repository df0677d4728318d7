// Writes the traces that the tests of reports replay, into the folder that it is given.

#include <fmt/core.h>

#include "tests/support/trace_builder.h"

namespace {

using namespace lockstep;
using test::pack;
using test::TraceBuilder;

constexpr uint64_t address = 0x7f1200000000;

/// A kernel that finds its pointer in %a and its number in %f.
trace::KernelId add_kernel(TraceBuilder& builder, const std::string& name, const std::string& body) {
  const std::string ptx = ".version 8.0\n.target sm_89\n.address_size 64\n.visible .entry " + name +
                          "(.param .u64 a, .param .f32 f) {\n.reg .b64 %a; .reg .f32 %f;\n"
                          "ld.param.u64 %a, [a]; ld.param.f32 %f, [f];\n" +
                          body + "\nret;\n}\n";
  return builder.kernel(builder.module(ptx), name, {8, 4});
}

const std::string store_it = "st.global.f32 [%a], %f;";

/// 10,000 launches of 20 kernels in 500 frames. Three are wrong, more with each frame.
void make_long(TraceBuilder& builder) {
  const trace::ResourceId buffer = builder.buffer(address, 256);
  std::vector<trace::KernelId> kernels(20);
  for (size_t nth = 0; nth < kernels.size(); ++nth)
    kernels[nth] = add_kernel(builder, fmt::format("layer{}", nth), store_it);
  for (size_t frame = 1; frame <= 500; ++frame, builder.next_frame()) {
    for (size_t nth = 0; nth < kernels.size(); ++nth) {
      const auto golden = static_cast<float>(nth + 1);
      const float error = nth % 7 == 4 ? static_cast<float>(frame * frame * nth) * 1e-6F : 0;
      builder.launch(kernels[nth], pack(address, golden + error), {{buffer, 0, pack(golden)}});
    }
  }
}

/// A wrong value, a NaN, and an instruction that no engine knows: all that redaction must hide.
void make_secret(TraceBuilder& builder) {
  const trace::ResourceId buffer = builder.buffer(address, 4096);
  const trace::KernelId kernel = add_kernel(builder, "_Z4blurILi3EEvPff", store_it);
  builder.launch(kernel, pack(address, 0.0F), {{buffer, 0, pack(7351.25F)}});
  builder.launch(kernel, pack(address, uint32_t{0x7fc00000}), {{buffer, 0, pack(6842.75F)}});
  builder.launch(add_kernel(builder, "odd", "secretop.f32 %f, %f;"), pack(address, 1.0F), {});
}

/// One launch that is right, and one of a kernel whose name is markup in every format.
void make_names(TraceBuilder& builder) {
  const trace::ResourceId buffer = builder.buffer(address, 256);
  builder.launch(add_kernel(builder, "good", store_it), pack(address, 1.0F), {{buffer, 0, pack(1.0F)}});
  const std::string name =
      "</script><img src=x id=injected>]]>&\"'|`[a](b)\x1b[31m\n# \x01\xff\xc2\x9b\xef\xbf\xbf\xc3\xa9";
  builder.launch(builder.kernel(1, name, {8, 4}), pack(address, 1.0F), {});
}

/// Two frames, in which eight kernels are off alike, one is launched twice, and one makes a NaN. Only the
/// first kernel's buffer is read back.
void make_mixed(TraceBuilder& builder) {
  std::vector<std::pair<trace::KernelId, trace::ResourceId>> kernels;
  for (const char* name : {"a", "b", "c", "d", "e", "f", "g", "h", "twice", "invalid"})
    kernels.emplace_back(add_kernel(builder, name, store_it),
                         builder.buffer(address + 4096 * kernels.size(), 4));
  float golden = 0;
  const auto launch = [&](size_t nth, float error) {
    ++golden;
    builder.launch(kernels[nth].first, pack(address + 4096 * nth, golden + error),
                   {{kernels[nth].second, 0, pack(golden)}});
  };
  for (int frame = 1; frame <= 2; ++frame, builder.next_frame()) {
    for (size_t nth = 0; nth < 8; ++nth) launch(nth, 0.125F);
    launch(8, 0.25F);
    launch(8, 0.5F);
    launch(9, std::numeric_limits<float>::quiet_NaN());
    builder.readback(kernels[0].second, 0, 4);
  }
}

void make_right(TraceBuilder& builder) {
  const trace::ResourceId buffer = builder.buffer(address, 256);
  builder.launch(add_kernel(builder, "good", store_it), pack(address, 1.0F), {{buffer, 0, pack(1.0F)}});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const auto write = [folder = std::filesystem::path(argv[1])](const char* name, void (*make)(TraceBuilder&),
                                                               const trace::Ending& ending) {
    TraceBuilder builder;
    make(builder);
    write_file(folder / name, read_file(builder.finish(ending)));
  };
  write("long.lockstep", make_long, {.complete = true});
  write("secret.lockstep", make_secret, {.complete = true});
  write("mixed.lockstep", make_mixed, {.complete = true});
  write("names.lockstep", make_names, {.complete = true});
  write("killed.lockstep", make_right, {.complete = false, .reason = "the program was killed"});
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
