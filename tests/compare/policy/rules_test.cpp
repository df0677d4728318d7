// Reading a policy, and the recipes of docs/policy.md.

#include "base/error.h"
#include "module/analysis/stored_types.h"
#include "tests/compare/policy/stage.h"

using namespace lockstep;
using namespace lockstep::test;
using compare::parse_policy;

namespace {

/// The TOML block under a heading of the manual.
std::string recipe(const std::string& heading) {
  const std::string page(as_text(read_file(LOCKSTEP_SOURCE_DIR "/docs/policy.md")));
  const size_t section = page.find("### " + heading + "\n");
  REQUIRE(section != std::string::npos);
  const size_t start = page.find("```toml\n", section) + 8;
  return page.substr(start, page.find("```", start) - start);
}

template <class Value>
std::string replayed(const std::string& policy, const std::string& kernel, const std::vector<Value>& golden,
                     const std::vector<Value>& actual) {
  Stage stage;
  stage.launch(stage.copier(kernel), 256, bytes_of(golden), bytes_of(actual));
  return outcome(stage.run(policy));
}

constexpr uint16_t half = 0x3800;  // 0.5 in f16. A step above it is 1/2048.
constexpr uint16_t half_nan = 0x7e00;
constexpr uint64_t width = 256;
constexpr uint64_t height = 144;

/// Holds a 256x144 RGBA16F file against one that is 0.5 all over.
std::string compared(const std::string& text, const std::string& name, const std::vector<uint16_t>& actual) {
  const image::Layout layout = image::parse_format("rgba16f", width, height);
  return file_outcome(text, name, layout, bytes_of(std::vector<uint16_t>(layout.values(), half)),
                      bytes_of(actual));
}

}  // namespace

TEST_CASE("recipe: a refactoring") {
  const std::string policy = recipe("A refactoring");
  CHECK(replayed<uint16_t>(policy, "layer", {half, half}, {half, half}) == "pass");
  CHECK(replayed<uint16_t>(policy, "layer", {half, half}, {half, half + 1}) == "mismatch identical");
}

TEST_CASE("recipe: an f16 layer") {
  const std::string policy = recipe("An f16 layer");
  const std::vector<uint16_t> golden(1000, half);
  CHECK(replayed(policy, "conv_1", golden, std::vector<uint16_t>(1000, half + 2)) == "pass");
  CHECK(replayed(policy, "conv_1", golden, std::vector<uint16_t>(1000, half + 3)) == "mismatch min_psnr");
  std::vector<uint16_t> actual = golden;
  actual[7] = half + 10;
  CHECK(replayed(policy, "conv_1", golden, actual) == "pass");
  CHECK(replayed(policy, "other", golden, actual) == "mismatch identical");
  actual[7] = half + 11;
  CHECK(replayed(policy, "conv_1", golden, actual) == "mismatch max_abs_of_peak");
  actual[7] = half_nan;
  CHECK(replayed(policy, "conv_1", golden, actual) == "mismatch non_finite");
}

TEST_CASE("recipe: an e4m3 layer") {
  const std::string policy = recipe("An e4m3 layer");
  const std::vector<uint8_t> golden(4000, 0x30);  // 0.5; a step is 1/16.
  std::vector<uint8_t> actual = golden;
  actual[9] = 0x31;
  CHECK(replayed(policy, "fp8_1", golden, actual) == "pass");
  actual[9] = 0x32;
  CHECK(replayed(policy, "fp8_1", golden, actual) == "mismatch max_steps");
  std::fill_n(actual.begin(), 20, 0x31);
  CHECK(replayed(policy, "fp8_1", golden, actual) == "mismatch min_psnr");
}

TEST_CASE("recipe: a frame, RGB only") {
  const auto judged = [](const std::vector<uint16_t>& actual) {
    return compared(recipe("A frame, RGB only"), "frame-1.exr", actual);
  };
  std::vector<uint16_t> actual(width * height * 4, half);
  for (size_t pixel = 0; pixel < width * height; ++pixel) actual[4 * pixel + 3] = 0;
  for (size_t pixel = 0; pixel < 11; ++pixel) actual[4 * pixel] = half + 30;
  CHECK(judged(actual) == "tolerated");
  SECTION("a twelfth outlier") {
    actual[1] = half + 30;
    CHECK(judged(actual) == "differed outliers");
  }
  SECTION("one large error") {
    actual[0] = half + 52;
    CHECK(judged(actual) == "differed max_abs_of_peak");
  }
  SECTION("small errors everywhere") {
    for (uint16_t& value : actual) value += 3;
    CHECK(judged(actual) == "differed min_psnr");
  }
  SECTION("a NaN in alpha") {
    actual[3] = half_nan;
    CHECK(judged(actual) == "differed non_finite");
  }
}

TEST_CASE("recipe: a denoised frame") {
  const auto judged = [](const std::vector<uint16_t>& actual) {
    return compared(recipe("A denoised frame"), "denoised-1.exr", actual);
  };
  const auto with_watermark = [](uint16_t value, uint64_t last_column) {
    std::vector<uint16_t> actual(width * height * 4, value);
    for (uint64_t y = 120; y < 136; ++y)
      std::fill(&actual[4 * (y * width + 8)], &actual[4 * (y * width + last_column + 1)], 0);
    return actual;
  };
  CHECK(judged(with_watermark(half + 4, 71)) == "tolerated");
  CHECK(judged(with_watermark(half + 5, 71)) == "differed max_mean_abs");
  CHECK(judged(with_watermark(half, 72)) == "differed min_psnr");
  std::vector<uint16_t> actual = with_watermark(half, 71);
  actual[4 * (120 * width + 8)] = half_nan;
  CHECK(judged(actual) == "differed non_finite");
}

TEST_CASE("rules on images") {
  std::vector<uint16_t> actual(width * height * 4, half);
  actual[0] = actual[3] = half + 1;
  const auto judged = [&](const std::string& rule) { return compared("[[rule]]\n" + rule, "a.exr", actual); };
  CHECK(judged("max_steps = 1") == "tolerated");
  CHECK(judged("max_steps = 1\nfile = 'b*'") == "differed identical");
  CHECK(judged("max_steps = 1\nkernel = '*'") == "differed identical");
  CHECK(judged("max_steps = 1\ntype = 'f16'") == "tolerated");
  CHECK(judged("max_steps = 1\ntype = 'u16'") == "differed identical");
  CHECK(judged("max_steps = 1\nchannels = 'rgb'\n[[rule]]\nchannels = 'a'") == "differed identical");
  CHECK(judged("max_steps = 1\nchannels = 'rgb'\n[[rule]]\nmax_steps = 0") == "tolerated");
  CHECK(judged("max_rel = 0.001\nmax_rmse = 1e-5\nmax_differing_share = 0.0001\nmin_ssim = 0.99") ==
        "tolerated");
  CHECK(
      judged(
          "max_rel = 0.0009\nmax_mean_rel = 0\nmax_rmse = 0\nmax_differing_share = 0.00001\nmin_ssim = 1") ==
      "differed max_rel max_mean_rel max_rmse max_differing_share min_ssim");
  CHECK(judged("max_mean_flip = 0.01\nchannels = 'rgb'") == "tolerated");
  CHECK(judged("max_flip = 0\nchannels = 'rgb'") == "differed max_flip");

  // Rules that do not fit.
  CHECK(judged("max_mean_flip = 0.01") == "unchecked");
  CHECK(judged("max_steps = 1\nchannels = [4]") == "unchecked");
  CHECK(judged("max_steps = 1\nmask = { x = 250, y = 0, width = 7, height = 1 }") == "unchecked");
  CHECK(judged("mask = [{ x = 0, y = 0, width = 9, height = 144 }, { x = 9, y = 0, width = 247, height = 144 "
               "}]") == "unchecked");
}

TEST_CASE("a mistake in a policy is an error with its line") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"min_psrn = 60", "did you mean 'min_psnr'"},
      {"psnr = 60", "did you mean 'min_psnr'"},
      {"tolerance = 1", "the keys here are"},
      {"min_psnr = '60'", "must be a number"},
      {"min_psnr = -1", "from 0 to 1000"},
      {"max_abs = nan", "finite"},
      {"max_abs = inf", "finite"},
      {"max_abs = true", "finite"},
      {"max_steps = 1.5", "integer"},
      {"max_abs_of_peak = 2.5", "0.025"},
      {"peak = 0", "above 0"},
      {"type = 'half'", "unknown format"},
      {"kernel = ''", "not empty"},
      {"kernel = []", "empty list"},
      {"frames = '5:2'", "range"},
      {"frames = 0", "integer"},
      {"channels = 'rgx'", "letters"},
      {"channels = [1, 1]", "twice"},
      {"channels = 3", "letters"},
      {"height = 4", "go with 'width'"},
      {"parameter = -1", "integer"},
      {"parameter_offset = 6", "multiple of 4"},
      {"operation = 'lunch'", "\"launch\""},
      {"source_offset = 0", "readback"},
      {"whole = 1", "true or false"},
      {"mask = { x = 0, y = 0, width = 1 }", "have 'height'"},
      {"mask = [1, 2, 3, 4]", "table"},
      {"mask = { x = 0, y = 0, width = 1, hieght = 1 }", "did you mean 'height'"},
      {"outliers = { over = 1 }", "have 'max_share'"},
      {"outliers = { max_share = 0.1 }", "have 'over'"},
      {"width = 4\nkernel = 'k'", "go with 'parameter'"},
      {"kernel = 'k'\nfile = 'f'", "not be given with"},
      {"pitch = 4\nwidth = 2\ntype = 'f32'", "suit"},
      {"channels = 'g'\ntype = 'f32'", "among the 1"},
      {"max_abs = 0,5", ""},
      {"[[rules]]", "did you mean 'rule'"}};
  for (const auto& mistake : cases) {
    INFO(mistake.first);
    const std::string text = "# A comment\n[[rule]]\n" + mistake.first + "\n";
    CHECK_THROWS_WITH(parse_policy(text, "p.toml"), contains("p.toml:3: ") && contains(mistake.second));
  }
  CHECK_THROWS_WITH(parse_policy("min_psnr = 60", "p"), contains("[[rule]]"));
  CHECK_THROWS_WITH(parse_policy("[rule]\nmin_psnr = 60", "p"), contains("[[rule]]"));
  CHECK_THROWS_WITH(parse_policy("schema = 2", "p"), contains("the number 1"));
}

TEST_CASE("a policy saved on Windows") {
  const compare::Policy policy =
      parse_policy("\xef\xbb\xbf[[rule]]\r\n\r\n[[rule]]\r\nmin_psnr = 60\r\n", "p");
  REQUIRE(policy.rules.size() == 2);
  CHECK(policy.rules[1].line == 3);
  CHECK(policy.rules[1].limits.at(0).value == 60);
  CHECK_THROWS_WITH(parse_policy({"\xff\xfe[\0[\0", 6}, "p"), contains("save the file as UTF-8"));
}

TEST_CASE("the type of a store is inferred from what produces its value") {
  const auto inferred = [](const std::string& body) {
    const module::ptx::Module parsed = module::ptx::parse(
        ".version 8.1\n.target sm_89\n.address_size 64\n.entry k(.param .align 8 .b8 p[16]) {\n"
        ".reg .b64 %a, %b; .reg .b32 %r, %s; .reg .b16 %h, %i; .reg .f32 %f;\n"
        "ld.param.u64 %a, [p]; ld.param.u64 %b, [p+8]; cvta.to.global.u64 %b, %b; add.u64 %b, %b, 64;\n" +
        body + "}");
    std::string text;
    for (const auto& [offset, type] : module::stored_types(parsed.functions[0]))
      text += fmt::format("{}:{}", offset, type);
    return text;
  };
  CHECK(inferred("st.global.f32 [%a+4], %f;") == "0:f32");
  CHECK(inferred("cvt.rn.f16.f32 %h, %f; mov.b32 %r, {%h, %h}; st.global.u32 [%b], %r;") == "8:f16");
  CHECK(inferred("cvt.rn.satfinite.e4m3x2.f32 %h, %f, %f; cvt.u32.u16 %r, %h; shl.b32 %s, %r, 16;"
                 "or.b32 %r, %r, %s; st.global.u32 [%b], %r;") == "8:e4m3");
  CHECK(inferred("cvt.rzi.s32.f32 %r, %f; st.global.u8 [%a], %r;") == "0:i8");
  CHECK(inferred("red.global.add.u32 [%a], 1;") == "0:u32");
  CHECK(inferred("ld.global.u32 %r, [%a]; st.global.u32 [%b], %r;").empty());
  CHECK(inferred("st.global.f32 [%a], %f; add.f16 %h, %i, %i; st.global.u16 [%a+4], %h;").empty());
}
