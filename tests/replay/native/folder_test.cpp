#include <utility>

#include "base/text_file.h"
#include "tests/replay/native/native_rig.h"

namespace lockstep::test {
namespace {

using compare::Verdict;

const std::string recorded = ptx_kernel(increment);
const std::string wrong = ptx_kernel("st.global.u32 [%a], 999;");

std::filesystem::path counting(TraceBuilder& builder, uint32_t launches) {
  const auto buffer = builder.buffer(first_address, 4);
  const auto kernel = add_kernel(builder, increment);
  for (uint32_t count = 1; count <= launches; ++count)
    builder.launch(kernel, pack(first_address, first_address), {{buffer, 0, pack(count)}});
  return builder.finish();
}

/// Kernel k`suffix`, without the module's head.
std::string phase(const std::string& suffix, const std::string& body) {
  const std::string text = ptx_kernel(body);
  return ".visible .entry k" + suffix + text.substr(text.find("(.param"));
}

std::string setting(const std::string& name, uint32_t value) {
  return fmt::format(".visible .global .u32 d4r_{} = {};\n", name, value);
}

/// *a = *b + 1, from a copy of *b that prep takes. It counts the preps in a[1] if `counts`.
std::string prepared(const std::string& settings, bool counts = false) {
  return ptx_kernel("ld.global.u32 %r, [image]; add.u32 %r, %r, 1; st.global.u32 [%a], %r;",
                    ".global .u32 image;\n" + setting("prep_blocks", 1) + settings) +
         phase("_prep", std::string("ld.global.u32 %r, [%b]; st.global.u32 [image], %r;") +
                            (counts ? "red.global.add.u32 [%a+4], 1;" : ""));
}

/// Stores the grid and the block at a[6 * nth].
std::string store_geometry(int nth) {
  std::string body;
  int at = 24 * nth;
  for (const char* size : {"nctaid.x", "nctaid.y", "nctaid.z", "ntid.x", "ntid.y", "ntid.z"})
    body += fmt::format("mov.u32 %r, %{}; st.global.u32 [%a+{}], %r;", size, std::exchange(at, at + 4));
  return body;
}

std::string as_utf16(const std::string& ascii, bool big_endian) {
  std::string wide;
  for (const char letter : ascii) wide += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
  return wide;
}

}  // namespace

TEST_CASE("an identity is FNV-1a 64, without trailing NULs") {
  CHECK(replay::identity_of("") == 0xcbf29ce484222325);
  CHECK(replay::identity_of("foobar") == 0x85944171f73967e8);
  CHECK(replay::identity_of({"foobar\0\0", 8}) == 0x85944171f73967e8);
}

TEST_CASE("a text file reads the same however it was saved") {
  const Natives folder;
  const auto read = [&](const std::string& bytes) {
    folder.put("text", bytes);
    return read_text_file(folder / "text");
  };
  const std::string text = "a b\r\nc\r\n";
  for (const std::string& saved : {text, "\xef\xbb\xbf" + text, "\xff\xfe" + as_utf16(text, false),
                                   "\xfe\xff" + as_utf16(text, true), as_utf16(text, false)}) {
    CHECK(read(saved) == "a b\nc\n");
  }
  CHECK(read({"\xff\xfe\xe9\x00\xac\x20\x3d\xd8\x00\xde", 10}) == "é€😀");
  CHECK(read("# a\rb\r") == "# a\nb\n");
  CHECK(read("# a\rb\n") == "# a\nb\n");
  for (const char* empty : {"", "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"}) CHECK(read(empty).empty());
  CHECK(read("\n") == "\n");
  CHECK(read({"ret;\0\0\0\0", 8}) == "ret;");
  CHECK_THROWS_WITH(read({"ab\ncd\0e", 7}), contains("text:2: it has a zero byte"));
  CHECK_THROWS_WITH(read("a\r\nb\r\ncaf\xe9\r\n"), contains("text:3: it is neither UTF-8"));
  CHECK_THROWS_WITH(read("\xff\xfe\x3d\xd8"), contains("UTF-16"));
  CHECK_THROWS_WITH(read("\xff\xfe\x41"), contains("UTF-16"));
}

TEST_CASE("a wrong identity falls back and says why, and the right one runs 32 launches of 32") {
  TraceBuilder builder;
  const auto trace = counting(builder, 32);
  const Natives natives;
  natives.put("k.ptx", wrong);
  natives.put("d4r-kernels.txt", "k 0000000000000000\n");
  const replay::Result missed = run(trace, {.native = natives.path(), .require_native = false});
  CHECK(missed.verdict() == Verdict::pass);
  CHECK(missed.native_launches() == 0);
  CHECK(missed.kernels.at(0).fallbacks == 32);
  CHECK_THAT(missed.fallbacks.at(0).reason, contains(manifest_line("", recorded).substr(1, 16)));
  CHECK(run(trace, {.native = natives.path()}).verdict() == Verdict::incomplete);

  natives.put("d4r-kernels.txt",
              "# two versions\nk 0000000000000000 # old\n\n" + manifest_line("k", recorded));
  CHECK(run(trace, {.native = natives.path()}).steps.mismatched == 32);
  natives.put("k.ptx", recorded);
  const replay::Result matched = run(trace, {.native = natives.path(), .require_native = true});
  CHECK(matched.verdict() == Verdict::pass);
  CHECK(matched.native_launches() == 32);
  CHECK(matched.kernels.at(0).timed == 32);
  CHECK_THAT(all_of(matched.notes), !contains("name alone") && !contains("not used"));

  remove(natives / "k.ptx");
  CHECK_THAT(run(trace, {.native = natives.path()}).fallbacks.at(0).reason, contains("object_missing"));
  for (const char* line : {"k", "k 123", "k 000000000000000g", "k 0000000000000000 more"}) {
    natives.put("d4r-kernels.txt", std::string("\n") + line);
    CHECK_THROWS_WITH(run(trace, {.native = natives.path()}), contains("d4r-kernels.txt:2: "));
  }
}

TEST_CASE("an identity belongs to a module, and one fallback fails --require-native") {
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 4);
  builder.launch(add_kernel(builder, increment), pack(first_address, first_address), {{buffer, 0, pack(1U)}});
  builder.launch(add_kernel(builder, increment + " "), pack(first_address, first_address),
                 {{buffer, 0, pack(2U)}});
  const Natives natives;
  natives.put("k.ptx", recorded);
  natives.put("d4r-kernels.txt", manifest_line("k", recorded));
  const replay::Result result = run(builder.finish(), {.native = natives.path(), .require_native = true});
  CHECK(result.native_launches() == 1);
  CHECK(result.fallbacks.at(0).launches == 1);
  CHECK(result.verdict() == Verdict::incomplete);
}

TEST_CASE("a trace without code is matched by name, and by the size of its parameters") {
  const auto replayed = [](uint32_t size) {
    TraceBuilder builder;
    const auto buffer = builder.buffer(first_address, 4);
    Bytes block = pack(first_address, first_address);
    block.resize(size);
    builder.launch(builder.kernel(builder.module(""), "k", {size}), block, {{buffer, 0, pack(1U)}});
    const Natives natives;
    natives.put("k.ptx", recorded);
    natives.put("d4r-kernels.txt", manifest_line("k", recorded));
    return run(builder.finish(), {.native = natives.path(), .require_native = true});
  };
  CHECK(replayed(16).verdict() == Verdict::pass);
  CHECK_THAT(all_of(replayed(16).notes), contains("name alone"));
  CHECK_THAT(replayed(24).unchecked.at(0).reason, contains("its dump has 24"));
}

TEST_CASE("the first folder with a manifest wins") {
  TraceBuilder builder;
  const auto trace = counting(builder, 1);
  const Natives natives;
  const auto chosen = [&](replay::Options options) {
    options.native = natives.path();
    return load<uint32_t>(run(trace, options).mismatches.at(0).differences.at(0).actual.data());
  };
  const auto add = [&](const std::filesystem::path& folder, int mark, bool listed = true) {
    natives.put(folder / "k.ptx", ptx_kernel(fmt::format("st.global.u32 [%a], {};", mark)));
    if (listed) natives.put(folder / "d4r-kernels.txt", manifest_line("k", recorded));
  };
  add("sm_89", 11, false);
  CHECK(chosen({}) == 11);
  add("", 10);
  CHECK(chosen({}) == 10);
  add("sm_89", 11);
  CHECK(chosen({.native_fp8 = true}) == 11);
  add("sm_89-fp8", 12);
  add("accuracy/sm_89", 13);
  add("gfx1201", 14);
  CHECK(chosen({}) == 11);
  CHECK(chosen({.native_fp8 = true}) == 12);
  CHECK(chosen({.native_accuracy = true}) == 13);
  CHECK(chosen({.native_target = "gfx1201:xnack-"}) == 14);

  const replay::Options absent{.engine = "cuda", .library = "/no/such/library", .native = natives.path()};
  CHECK_THAT(replay::replay(trace::Reader(trace), absent).engine_problem, contains("not available"));
}

TEST_CASE("replacement can be limited to some kernels") {
  TraceBuilder builder;
  const auto trace = counting(builder, 1);
  const Natives natives;
  natives.put("k.ptx", wrong);
  natives.put("other.ptx", named("other", increment));
  replay::Options options{.engine = "cpu", .native = natives.path(), .require_native = false};
  CHECK(replay::replaced_kernels(trace::Reader(trace), options) == std::vector<std::string>{"k"});
  options.native_kernels.emplace();
  CHECK(run(trace, options).verdict() == Verdict::pass);
  CHECK(run(trace, options).fallbacks.empty());
  options.native_kernels->insert("k");
  CHECK(run(trace, options).verdict() == Verdict::mismatch);
}

TEST_CASE("each phase gets its geometry, and post phases end at the first that is missing") {
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 24 * 5);
  const auto kernel = add_kernel(builder, "trap;");
  std::string settings = setting("prep_blocks", 3) + setting("block_z", 4) + setting("post2_grid_y", 5) +
                         setting("post2_block_x", 6) + setting("post2_block_z", 2);
  Bytes golden = pack(3, 1, 1, 128, 1, 1, 2, 3, 2, 8, 1, 4, 2, 3, 2, 32, 1, 1, 2, 5, 1, 6, 1, 2);
  SECTION("the recorded grid") {}
  SECTION("d4r_grid_x") {
    settings += setting("grid_x", 7);
    golden = pack(3, 1, 1, 128, 1, 1, 7, 1, 1, 8, 1, 4, 7, 1, 1, 32, 1, 1, 7, 5, 1, 6, 1, 2);
  }
  builder.step(trace::Launch{kernel, {2, 3, 2}, {8}, 0, pack(first_address, 0UL)}, {{buffer, 0, golden}});
  const auto trace = builder.finish();
  const Natives natives;
  natives.put("k.ptx", ptx_kernel(store_geometry(1), settings) + phase("_prep", store_geometry(0)) +
                           phase("_post1", store_geometry(2)) + phase("_post2", store_geometry(3)) +
                           phase("_post4", store_geometry(4)));
  CHECK(run(trace, {.native = natives.path()}).verdict() == Verdict::pass);
  CHECK(run_on_shim(trace, "", {.native = natives.path()}).verdict() == Verdict::pass);
}

TEST_CASE("prep is skipped while its key repeats, or has a slot") {
  const std::vector<uint64_t> keys{0, 0, 4, 0, 4, 8, 8};
  const auto passes = [&](const std::string& settings, const std::vector<bool>& prepares) {
    TraceBuilder builder;
    const auto output = builder.buffer(first_address, 8);
    builder.buffer(second_address, 12);
    const auto kernel = add_kernel(builder, increment);
    uint32_t threads = 0;
    for (size_t nth = 0; nth < keys.size(); ++nth) {
      threads += prepares[nth] ? 128 : 0;
      builder.launch(kernel, pack(first_address, second_address + keys[nth]),
                     {{output, 0, pack(1U, threads)}});
    }
    const Natives natives;
    natives.put("k.ptx", prepared(settings, true));
    return run(builder.finish(), {.native = natives.path()}).verdict() == Verdict::pass;
  };
  const std::vector<bool> always(keys.size(), true);
  const std::vector on_change{true, false, true, true, true, true, false};
  CHECK(passes("", always));
  CHECK(passes(setting("prep_key_offset", 0), always));
  CHECK(passes(setting("prep_key_offset", 8), on_change));
  CHECK(passes(setting("prep_key_at", 9), on_change));
  CHECK_FALSE(passes(setting("prep_key_at", 9), always));
  CHECK(passes(setting("prep_key_at", 1) + setting("prep_key_offset", 8),
               {true, false, false, false, false, false, false}));
  CHECK(passes(setting("prep_key_at", 9) + setting("prep_key_slots", 2),
               {true, false, true, false, false, true, true}));
}

TEST_CASE("weights that were prepared before their address was reused are stale") {
  TraceBuilder builder;
  const auto output = builder.buffer(first_address, 4);
  const auto kernel = add_kernel(builder, increment);
  for (const uint32_t weight : {10, 20}) {
    const auto weights = builder.buffer(second_address, 4);
    builder.upload(weights, 0, pack(weight));
    builder.launch(kernel, pack(first_address, second_address), {{output, 0, pack(weight + 1)}});
    builder.event(trace::DestroyResource{weights});
  }
  const auto trace = builder.finish();
  const Natives natives;
  natives.put("k.ptx", prepared(""));
  CHECK(run(trace, {.native = natives.path()}).verdict() == Verdict::pass);
  natives.put("k.ptx", prepared(setting("prep_key_at", 9)));
  for (const compare::Mode mode : {compare::Mode::isolated, compare::Mode::chained}) {
    for (const Range steps : {Range(), Range{4, 4}}) {
      const replay::Options options{.mode = mode, .selection = {.steps = steps}, .native = natives.path()};
      CHECK(steps_of(run(trace, options).mismatches) == Steps{4});
      CHECK(steps_of(run_on_shim(trace, "", options).mismatches) == Steps{4});
    }
  }
}

TEST_CASE("a replacement that does not fit is refused before the first step, and the rest is checked") {
  TraceBuilder builder;
  const auto buffer = builder.buffer(first_address, 4);
  builder.upload(buffer, 0, pack(1U));
  builder.launch(add_kernel(builder, increment), pack(first_address, first_address), {{buffer, 0, pack(2U)}});
  builder.readback(buffer, 0, 4);
  const Natives natives;
  natives.put("k.ptx", recorded.substr(0, recorded.find(".visible")) + ".entry k(.param .u64 a) { ret; }");
  std::string told;
  replay::Observer observer;
  observer.progress = [&](const compare::StepResult& step, uint64_t, uint64_t) {
    told += ' ' + std::to_string(step.step);
  };
  observer.refused = [&](const std::filesystem::path& file, const std::string&) {
    told += file.filename().string();
  };
  CHECK(run(builder.finish(), {.native = natives.path()}, observer).steps.checked == 2);
  CHECK(told == "k.ptx 1 2 3");
}

TEST_CASE("a write through a pointer to a variable that the replacement shares is kept") {
  const std::string declared = ".visible .global .align 4 .u32 v[2];\n";
  const std::string body = "st.global.u32 [%a], 5; st.global.u32 [v+4], 6;";
  const auto verdict = [&](const Bytes& golden) {
    TraceBuilder builder;
    const auto module = builder.module(ptx_kernel(body, declared));
    const auto variable = builder.variable(module, "v", second_address, pack(0U, 0U));
    builder.launch(builder.kernel(module, "k", {8, 8}), pack(second_address, 0UL), {{variable, 0, golden}});
    const Natives natives;
    natives.put("k.ptx", ptx_kernel(body, declared));
    return run(builder.finish(), {.native = natives.path()}).verdict();
  };
  CHECK(verdict(pack(5U, 6U)) == Verdict::pass);
  CHECK(verdict(pack(0U, 6U)) == Verdict::mismatch);
}

TEST_CASE("a replacement that breaks the conventions leaves its launches unchecked") {
  TraceBuilder builder;
  const auto trace = counting(builder, 1);
  const Natives natives;
  // The shim cannot tell a kernel's parameters, and a chain must not put the cpu engine in its place.
  const auto reason = [&](const std::string& text) {
    natives.put("k.ptx", text);
    return run_on_shim(trace, "", {.mode = compare::Mode::chained, .native = natives.path()})
        .unchecked.at(0)
        .reason;
  };
  const std::string head = recorded.substr(0, recorded.find(".visible"));
  CHECK_THAT(reason(head + phase("2", "")), contains("has no kernel k"));
  CHECK_THAT(reason(head + ".entry k(.param .u64 a) { ret; }"), contains("takes 1 parameters"));
  CHECK_THAT(reason(recorded + ".entry k_post1(.param .u64 a, .param .u32 b) { ret; }"),
             contains("parameter 1 of kernel k_post1 has 4 bytes"));
  CHECK_THAT(reason(recorded + phase("_prep", "")), contains("d4r_prep_blocks"));
  CHECK_THAT(reason(prepared(setting("prep_key_at", 10))), contains("outside its 16 bytes"));
  CHECK_THAT(reason(ptx_kernel("", ".global .u64 d4r_grid_x;")), contains("32-bit"));
}

}  // namespace lockstep::test
