// What no rule passes, whatever its limits say, and the honest noise that stays within them.

#include <numeric>

#include "compare/policy/rule_check.h"
#include "image/float_format.h"
#include "module/analysis/stored_types.h"
#include "tests/compare/policy/stage.h"

using namespace lockstep;
using namespace lockstep::test;

namespace {

/// For a file of one row.
std::string judged(const std::string& rule, const std::string& type, const Bytes& golden,
                   const Bytes& actual) {
  image::Layout layout = image::parse_format(type);
  layout.width = golden.size() / layout.pixel_bytes();
  return file_outcome("[[rule]]\n" + rule, "a.npy", layout, golden, actual);
}

std::string judged(const std::string& rule, const std::vector<float>& golden,
                   const std::vector<float>& actual) {
  return judged(rule, "f32", floats(golden), floats(actual));
}

Bytes halves(const std::vector<float>& values) {
  std::vector<uint16_t> words(values.size());
  std::ranges::transform(values, words.begin(), [](float value) { return image::to_half(value); });
  return bytes_of(words);
}

Bytes operator+(Bytes first, const Bytes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Bytes integers(int32_t first, size_t count) {
  std::vector<int32_t> values(count);
  std::iota(values.begin(), values.end(), first);
  return bytes_of(values);
}

const std::string layer_rule = "[[rule]]\nparameter = 0\ntype = 'f32'\nmax_abs = 0.01\n";

}  // namespace

TEST_CASE("a peak that the user did not state never passes data that is mostly wrong") {
  const std::string rule = GENERATE("min_psnr = 60", "max_abs_of_peak = 0.005", "min_ssim = 0.99",
                                    "outliers = { over_of_peak = 0.01, max_share = 0.001 }");
  INFO(rule);
  std::vector<float> golden = samples(1024, 1e-4F);
  std::vector<float> actual(1024, 0);
  SECTION("nothing is written") {}
  SECTION("half is written") {
    std::copy_n(golden.begin(), 512, actual.begin());
  }
  SECTION("the values are in other places") {
    std::ranges::reverse_copy(golden, actual.begin());
  }
  SECTION("one value is huge") {
    golden = samples(1024, 1);
    golden[7] = actual[7] = 6e4;
  }
  SECTION("the golden is zero") {
    std::swap(golden, actual);
  }
  CHECK(judged(rule, golden, actual) == "differed own_size");
  CHECK(judged(rule, "f16", halves(golden), halves(actual)) == "differed own_size");
  CHECK(judged(rule + "\npeak = 6e4", golden, actual) == "tolerated");
}

TEST_CASE("rounding noise is not mostly wrong") {
  const float scale = GENERATE(1e-6F, 1e-3F, 100.0F);
  std::vector<float> golden = samples(1024, scale);
  SECTION("around zero") {}
  SECTION("where most values are zero") {
    std::fill_n(golden.begin(), 900, 0);
  }
  const std::vector<float> actual = with_noise(golden, scale * 1e-3F);
  CHECK(judged("min_psnr = 55", golden, actual) == "tolerated");
  CHECK(judged("min_psnr = 55", "f16", halves(golden), halves(actual)) == "tolerated");
}

TEST_CASE("one step, or a flushed subnormal, is not wrong by its own size") {
  CHECK(judged("min_psnr = 40", "unorm8", Bytes(64, 1), Bytes(64, 0)) == "tolerated");
  CHECK(judged("min_psnr = 40", "unorm8", Bytes(64, 2), Bytes(64, 0)) == "differed own_size");
  CHECK(judged("min_psnr = 60", {1, 1e-40F, 1e-41F}, {1, 0, 0}) == "tolerated");
  // One step of a 2-bit alpha is a third of its range.
  CHECK(judged("min_psnr = 10", "unorm10x4", pack(1U << 30), pack(0U)) == "differed own_size");
}

TEST_CASE("the largest value can be the peak even under 1") {
  const std::vector<float> golden = samples(1024, 1e-3F);
  const std::vector<float> actual = with_noise(golden, 1e-5F);
  const std::string rule = "min_psnr = 60\noutliers = { over_of_peak = 0.001, max_share = 0.1 }\n";
  CHECK(judged(rule, golden, actual) == "tolerated");
  CHECK(judged(rule + "peak = 'largest'", golden, actual) == "differed min_psnr outliers");
  CHECK_THROWS_WITH(compare::parse_policy("[[rule]]\npeak = 'most'", "p"), contains("\"largest\""));
}

TEST_CASE("no ratio, share or perceptual score passes an enormous error") {
  const std::string rule =
      GENERATE("max_rel = 1", "max_mean_rel = 0.01", "max_flip = 0.1", "min_ssim = 0.9",
               "max_differing_share = 0.01", "outliers = { over = 0.1, max_share = 0.01 }");
  INFO(rule);
  std::vector<float> golden = samples(1024, 1);
  golden[5] = 0;
  std::vector<float> actual = golden;
  actual[5] = -1e30F;
  CHECK(judged(rule, golden, actual) == "differed enormous");
  CHECK(judged(rule + "\nmax_abs = 2e30", golden, actual) == "tolerated");
  actual[5] = -2;
  CHECK(judged(rule, golden, actual) == "tolerated");
}

TEST_CASE("nor does a mean") {
  const std::string rule = GENERATE("max_mean_abs = 1", "max_rmse = 30");
  const std::vector<float> golden = samples(1024, 1);
  std::vector<float> actual = golden;
  actual[5] = 900;
  CHECK(judged(rule, golden, actual) == "differed enormous");
  CHECK(judged(rule + "\nmax_abs = 1000", golden, actual) == "tolerated");
  actual[5] = 9;
  CHECK(judged(rule, golden, actual) == "tolerated");
}

TEST_CASE("a huge golden value does not excuse an enormous error") {
  std::vector<float> golden = samples(1024, 1);
  golden[0] = 1e30F;
  std::vector<float> actual = golden;
  actual[9] = 1e6;
  CHECK(judged("min_psnr = 60", golden, actual) == "differed enormous");
}

TEST_CASE("noise between the lines of a spectrum is not enormous") {
  std::vector<float> golden(1024, 1e-14F);
  golden[64] = 512;
  std::vector<float> actual = golden;
  actual[192] = 7e-6F;
  CHECK(judged("min_psnr = 100", golden, actual) == "tolerated");
}

TEST_CASE("a limit that its format cannot exceed passes nothing") {
  const std::vector<std::array<std::string, 3>> cases{
      {"unorm8", "max_abs = 1", "max_abs = 0.99"},
      {"snorm8", "max_rmse = 2", "max_rmse = 1.9"},
      {"u8", "max_mean_abs = 255", "max_mean_abs = 254"},
      {"i16", "max_steps = 65535", "max_steps = 65534"},
      {"rgb10a2unorm", "max_steps = 1023", "max_steps = 1022"},
      {"e4m3", "max_abs = 896", "max_abs = 895"},
      {"e4m3", "max_steps = 252", "max_steps = 251"},
      {"f16", "max_abs = 131008", "max_abs = 131000"},
      {"unorm8", "max_rel = 255", "max_rel = 254"},
      {"unorm8", "peak = 255\nmin_psnr = 48", "peak = 255\nmin_psnr = 49"},
      {"unorm8", "peak = 255\nmax_abs_of_peak = 0.01", "peak = 255\nmax_abs_of_peak = 0.003"},
      {"unorm8", "outliers = { over = 2, max_share = 0.5 }", "outliers = { over = 0.5, max_share = 0.5 }"}};
  const Bytes golden(8, 0x30);
  const Bytes actual{0x31, 0x30, 0x30, 0x30, 0x30, 0x30, 0x30, 0x30};
  for (const auto& [type, blind, seeing] : cases) {
    INFO(type << ": " << blind);
    CHECK(judged(blind, type, golden, actual) == "unchecked");
    CHECK(judged(blind, type, golden, golden) == "unchecked");
    CHECK(judged(seeing, type, golden, actual) == "tolerated");
  }
  CHECK(judged("max_abs = 2\nmax_steps = 0", "unorm8", golden, actual) == "differed max_steps");

  const compare::Policy policy = compare::parse_policy("[[rule]]\nmax_abs = 2", "p");
  compare::Target array{
      .operation = compare::Operation::launch, .size = 4, .layout = image::parse_format("rgba8", 1)};
  CHECK_THAT(first_problem(match_rules(policy, array)), contains("max_abs = 2 can never fail"));
  array.is_input = true;
  CHECK(match_rules(policy, array).empty());
}

TEST_CASE("a float tolerance does not cover integers") {
  Stage stage;
  SECTION("that the kernel computes") {
    const auto kernel =
        stage.kernel("count", 4, "ld.global.u32 %r, [%from]; add.u32 %r, %r, 1; st.global.u32 [%to], %r;");
    stage.launch(kernel, 0, integers(0x30000000, 8), integers(0x30000000, 8));
    CHECK(outcome(stage.run("[[rule]]\ntype = 'f16'\nmax_steps = 1")) == "mismatch integers");
    CHECK(outcome(stage.run("[[rule]]\ntype = 'u32'\nmax_steps = 1")) == "pass");
  }
  SECTION("that it copies among floats") {
    stage.launch(stage.copier("top"), 0, floats({0.5}) + integers(7, 1), floats({0.5}) + integers(900, 1));
  }
  SECTION("that are negative") {
    stage.launch(stage.copier("top"), 0, integers(-5, 1), integers(-1, 1));
  }
  SECTION("that a kernel of floats overwrites") {
    stage.builder.upload(stage.arena, 8, integers(100, 2));
    stage.launch(stage.float_copier("layer"), 0, floats({1, 2}), floats({1, 2, 0, 0}));
  }
  CHECK(outcome(stage.run(layer_rule + "whole = true")) == "mismatch integers");
}

TEST_CASE("nor does it cover integers that it reads as floats") {
  CHECK(judged("file = '*'\ntype = 'f32'\nmax_abs = 0.01", "u32", integers(5, 4), integers(9, 4)) ==
        "differed integers");
}

TEST_CASE("floats that underflow are not taken for integers") {
  Stage stage;
  stage.launch(stage.float_copier("known"), 0, floats({1, 1e-40F}), floats({1, 0}));
  stage.launch(stage.copier("unknown"), 64, floats({1, 1e-30F, 1e-40F}), floats({1, 1e-30F, 0}));
  CHECK(outcome(stage.run(layer_rule)) == "pass");
}

TEST_CASE("a tolerance on 16-bit floats tells integers from them by their bits") {
  std::vector<uint16_t> words(512);
  const auto fill = [&](size_t first, size_t stride, int from, int step) {
    for (size_t i = first; i < words.size(); i += stride, from += step)
      words[i] = static_cast<uint16_t>(from);
  };
  bool are_integers = true;
  bool stores_floats = false;
  SECTION("16-bit integers") {
    fill(0, 1, 0, 1);
  }
  SECTION("32-bit integers") {
    fill(0, 2, 0, GENERATE(1, 20, 199));
  }
  SECTION("a field among floats") {
    const size_t length = GENERATE(2, 3, 4);
    stores_floats = length == 2;
    fill(0, 1, 0x3800, 1);
    fill(0, length, 0, 1);
  }
  SECTION("floats") {
    are_integers = false;
    SECTION("that are all subnormal, from a kernel of floats") {
      stores_floats = true;
      fill(0, 1, 1, 1);
    }
    SECTION("that are nearly all subnormal") {
      fill(0, 1, 10, 2);
    }
    SECTION("that are subnormal with either sign") {
      fill(0, 1, 1, 1);
      fill(1, 5, 0x8001, 1);
    }
    SECTION("with a channel that is subnormal only at the start") {
      words.resize(1 << 15);
      fill(0, 1, 0x3800, 0);
      for (size_t i = 0; i < 25000; i += 4) words[i] = 1;
    }
    SECTION("with a zero after each") {
      fill(0, 2, 0x3000, 7);
    }
  }
  const Bytes golden = bytes_of(words);
  ++words[12];
  Stage stage;
  stage.launch(stores_floats ? stage.float_copier("top") : stage.copier("top"), 0, golden, bytes_of(words));
  CHECK(outcome(stage.run("[[rule]]\ntype = 'f16'\nmax_steps = 1")) ==
        (are_integers ? "mismatch integers" : "pass"));
}

TEST_CASE("every value of a large tensor counts in telling integers from 16-bit floats") {
  constexpr size_t count = 1'000'001;
  std::vector<uint16_t> words(count, 0x3800);
  for (size_t i = 0; i < count; i += 4) words[i] = 0;
  const size_t place = GENERATE(0, 32'720, 60'000, count - 29);
  for (size_t nth = 0; nth < 8; ++nth) words[place + 4 * nth] = 5;
  const auto run = [&] {
    std::vector<uint16_t> actual = words;
    ++actual[place];
    return judged("file = '*'\ntype = 'f16'\nmax_steps = 1", "u16", bytes_of(words), bytes_of(actual));
  };
  CHECK(run() == "differed integers");
  words[560'000] = 0x400;
  CHECK(run() == "tolerated");
}

TEST_CASE("a store is of integers only where no float can be behind it") {
  const auto kinds = [](const std::string& body) {
    const module::ptx::Module parsed = module::ptx::parse(
        ".version 8.1\n.target sm_89\n.address_size 64\n.entry k(.param .u64 p) {\n"
        ".reg .b64 %a, %b; .reg .b32 %r, %s; .reg .f32 %f; ld.param.u64 %a, [p];\n" +
        body + "}");
    const module::StoreKinds found = module::store_kinds(parsed.functions[0]).at(0);
    return std::string(found.integers ? "i" : "") + (found.floats ? "f" : "") + (found.unknown ? "?" : "");
  };
  CHECK(kinds("red.global.add.u32 [%a], 1;") == "i");
  CHECK(kinds("cvt.rzi.s32.f32 %r, %f; st.global.u32 [%a], %r;") == "i");
  CHECK(kinds("add.u32 %r, %r, 1; abs.f32 %f, %f; mov.b32 %s, %f; st.global.v2.b32 [%a], {%s, %r};") == "if");
  CHECK(kinds("ld.global.u32 %r, [%a]; st.global.u32 [%a+4], %r;") == "?");
  CHECK(kinds("red.global.add.u32 [%a], 1; ld.global.u64 %b, [%a]; st.global.f32 [%b], %f;") == "i?");
  // Rounding to bf16 in software.
  const std::string round = "add.u32 %r, %r, 32768; shr.u32 %s, %r, 16; st.global.u16 [%a], %s;";
  CHECK(kinds("abs.f32 %f, %f; mov.b32 %r, %f;" + round) == "f");
  CHECK(kinds("ld.global.u32 %r, [%a];" + round) == "?");
}

TEST_CASE("a rule with no range does not cover a neighbouring tensor") {
  Stage stage;
  const std::vector<float> output = samples(64, 1);
  const std::vector<float> neighbour(300, 0.002F);
  const Bytes noisy = floats(with_noise(output, 1e-6F));
  stage.builder.upload(stage.arena, 256, floats(neighbour));
  const auto kernel = stage.float_copier("layer");
  SECTION("one value of it is cleared") {
    stage.launch(kernel, 0, floats(output), noisy + floats({0}));
  }
  SECTION("it is scaled a little") {
    stage.launch(kernel, 0, floats(output), noisy + floats({0.00199F, 0.00199F}));
  }
  SECTION("it lies between two writes") {
    std::vector<float> cleared = neighbour;
    cleared[100] = 0;
    stage.launch(kernel, 0, floats(output) + floats(neighbour) + floats(output),
                 noisy + floats(cleared) + noisy);
  }
  CHECK(outcome(stage.run(layer_rule)) == "mismatch outside");
  CHECK(outcome(stage.run(layer_rule + "width = 500")) == "pass");
}

TEST_CASE("noise in values that the reference wrote as they were is no stray write") {
  Stage stage;
  const auto kernel = stage.float_copier("layer");
  std::vector<float> output = samples(600, 1);
  std::fill(output.begin() + 590, output.end(), 0);
  for (const size_t changed : {0, 0, 1, 100}) {
    for (size_t index = 0; index < changed; ++index) output[index] += 1;
    stage.launch(kernel, 0, floats(output), floats(with_noise(output, 1e-5F)));
  }
  CHECK(outcome(stage.run(layer_rule)) == "pass");
}

TEST_CASE("values that lie far apart in one buffer are measured where they are") {
  constexpr uint64_t address = 0x7f5000000000;
  constexpr uint64_t far = uint64_t{1} << 30;
  Stage stage;
  const auto buffer = stage.builder.buffer(address, far + 4096);
  const auto kernel = stage.kernel(
      "ends", 4, fmt::format("st.global.f32 [%to], 0f3F800001; st.global.f32 [%to+{}], 0f40000002;", far));
  stage.builder.launch(kernel, pack(address + 4, 0UL, 4UL),
                       {{buffer, 4, floats({1})}, {buffer, far + 4, floats({2})}});
  const replay::Result result = stage.run("[[rule]]\nparameter = 0\ntype = 'f32'\nmax_steps = 1");
  REQUIRE(outcome(result) == "mismatch max_steps");
  const compare::Difference& difference = result.mismatches[0].differences.at(0);
  CHECK(difference.first_byte == 4);
  CHECK(difference.metrics->values == 2);
  CHECK(difference.metrics->max_steps == 2);
  CHECK(difference.metrics->worst.at(0).at.x == far / 4);
}
