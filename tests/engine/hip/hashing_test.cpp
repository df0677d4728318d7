// Finding changed pages. The tests tagged [hiprtc] have AMD's compiler make the kernels' code object, and the
// mock runs the same source as PTX. The one tagged [gpu] needs a HIP device; LOCKSTEP_TEST_HIP may name
// its runtime.

#include <fstream>
#include <regex>

#include "engine/common/guard_bands.h"
#include "engine/common/host_hasher.h"
#include "engine/cpu/cpu_engine.h"
#include "engine/hip/device_hasher.h"
#include "engine/inventory.h"
#include "tests/engine/hip/rig.h"
#include "tests/support/catch.h"

namespace lockstep::engine::hip {
namespace {

using enum image::ChannelKind;
using test::contains;
using trace::page_size;

constexpr const char* hiprtc = LOCKSTEP_SOURCE_DIR "/build/tools/hip/lib/libhiprtc.so";
constexpr const char* twin = LOCKSTEP_BUILD_DIR "/generated/hip/hash_pages.ptx";

[[noreturn]] void skip(const char* reason) {
  std::printf("skipped: %s\n", reason);
  std::exit(77);
}

struct WithCompiler {
  WithCompiler() {
    if (!std::filesystem::exists(hiprtc) || !std::filesystem::exists(twin))
      skip("it needs hiprtc and nvcc, which `ci/setup test` installs");
  }

  static inline const TemporaryFolder cache_folder;
  Setting compiler{"LOCKSTEP_HIPRTC", hiprtc};
  Setting cache{"LOCKSTEP_CACHE", cache_folder.path().string()};
};

/// The bytes that cross the bus during `work`, by kind.
std::map<std::string, uint64_t> traffic_of(const std::function<void()>& work) {
  const TemporaryFolder folder;
  const Setting log("HIP_MOCK_TRAFFIC", (folder / "log").string());
  work();
  std::map<std::string, uint64_t> totals;
  std::ifstream lines(folder / "log");
  std::string kind;
  for (uint64_t size = 0; lines >> kind >> size;) totals[kind] += size;
  return totals;
}

/// Whether buffers and arrays of awkward sizes change as on the cpu engine, which hashes with xxHash.
bool changes_as_on_cpu(Engine& engine, bool with_arrays = true) {
  const auto exercise = [&](Engine& one) {
    std::vector<uint64_t> sizes;
    for (const uint64_t size : {1, 17, 1024, 65535, 65536, 65537, 200'000}) {
      const auto id = static_cast<trace::ResourceId>(10 + sizes.size());
      one.create_buffer(id, one.reserve({recorded_address + (uint64_t{id} << 30) + id % 3 * 4, size}), size);
      sizes.push_back(size);
    }
    for (const trace::ArrayShape& shape : {trace::ArrayShape{rgb10a2, 301, 70},
                                           {rgb10a2, 50, 20, 3},
                                           {{snorm, 8, 1}, 333, 250},
                                           {{floating, 16, 4}, 9000}}) {
      if (!with_arrays) break;
      one.create_array(10 + sizes.size(), shape);
      sizes.push_back(shape.bytes());
    }
    std::vector<std::vector<trace::PageChange>> sweeps{one.changed_pages()};
    for (uint32_t i = 0; i < sizes.size(); ++i) one.write(10 + i, 0, noise(sizes[i], i));
    sweeps.push_back(one.changed_pages());
    one.destroy_resource(12);
    one.write(16, 2 * page_size - 1, noise(2, 1));
    one.write(with_arrays ? 17 : 15, page_size - 8, noise(4, 2));
    sweeps.push_back(one.changed_pages());
    CHECK((sweeps[0].empty() && sweeps[1].size() == (with_arrays ? 18 : 11) && sweeps[2].size() == 3));
    return sweeps;
  };
  return exercise(engine) == exercise(*cpu::create({}));
}

std::string only_workaround(const Engine& engine) {
  const std::vector<std::string> workarounds = engine.describe().workarounds;
  REQUIRE(workarounds.size() == 1);
  return workarounds[0];
}

/// Makes the mock run the kernels with every match of `pattern` in their PTX replaced.
struct Miscompiled {
  Miscompiled(const char* pattern, const char* replacement) {
    const std::string ptx(as_text(read_file(twin)));
    const std::string changed = std::regex_replace(ptx, std::regex(pattern), replacement);
    const bool has_changed = changed != ptx;
    REQUIRE(has_changed);
    write_file(folder / "hash_pages.ptx", as_bytes(changed));
  }

  TemporaryFolder folder;
  Setting twins{"HIP_MOCK_TWINS", folder.path().string()};
};

TEST_CASE_METHOD(WithCompiler, "the device's hashes are xxHash's", "[.][hiprtc]") {
  const Setting target("HIP_MOCK_TARGET", GENERATE("gfx1201", "gfx90a:xnack-"));
  const std::unique_ptr<Engine> engine = create({mock_library()});
  CHECK(changes_as_on_cpu(*engine));
  CHECK(engine->describe().workarounds.empty());
}

TEST_CASE("a real device's hashes are xxHash's", "[.][gpu]") {
  const char* library = std::getenv("LOCKSTEP_TEST_HIP");
  if (library == nullptr && take_inventory("hip", "", true).devices.empty()) skip("there is no HIP device");
  const std::unique_ptr<Engine> engine = create({library != nullptr ? library : ""});
  const std::vector<std::string> workarounds = engine->describe().workarounds;
  // The only other workaround is for a runtime with no arrays, as an emulator may be.
  CHECK(changes_as_on_cpu(*engine, workarounds.empty()));
  for (const std::string& entry : engine->describe().workarounds) CHECK_THAT(entry, !contains("read back"));
}

TEST_CASE_METHOD(WithCompiler, "only hashes cross the bus until a float strays", "[.][hiprtc]") {
  const Port port(
      "mov.b32 %r0, 0; ld.param.u32 %r1, [in]; sust.p.2d.v4.b32.zero [%out, {2, 200}], {%r0, %r1, %r0, "
      "%r0};");
  Engine& engine = *port.engine;
  add_buffer(engine, 2, 16 * page_size);
  engine.create_array(3, {rgb10a2, 256, 256});
  engine.create_array(4, {{floating, 16, 4}, 256, 256});
  const uint64_t surface = engine.create_object({0, 3});
  const auto store_green = [&](float value) {
    engine.launch(port.kernel, {.parameters = test::pack(uint64_t{0}, surface, value, 0, uint64_t{0}, 0)});
    const std::vector<trace::PageChange> changes = engine.changed_pages();
    REQUIRE(changes.size() == 1);
    CHECK((changes[0].resource == 3 && changes[0].page == 3));
    return changes[0].hash;
  };
  const auto hash_with_green = [](uint32_t code) {
    Bytes page(page_size);
    store(&page[size_t{8 * 256 + 2} * 4], code << 10);
    return trace::hash_page(page);
  };

  auto traffic = traffic_of([&] {
    CHECK(store_green(5 / 1023.F) == hash_with_green(5));
    CHECK(engine.take_bad_texels().empty());
  });
  constexpr uint64_t guard_bands = 4;  // Two for each buffer.
  constexpr uint64_t pages = 1 + 16 + 4 + 8 + guard_bands;
  constexpr uint64_t stray_counts = 2 * sizeof(uint64_t);
  CHECK(traffic["down"] + traffic["pinned"] == pages * sizeof(Hash) + stray_counts);
  CHECK(traffic["up"] == (4 + guard_bands) * sizeof(DeviceRun));

  traffic = traffic_of([&] { CHECK(store_green(0.25F) == hash_with_green(256)); });
  CHECK(traffic["down"] >= uint64_t{256} * 256 * 16);
  const BadTexels bad = engine.take_bad_texels().at(3);
  CHECK((bad.first == 200 * 256 + 2 && bad.count == 1 && bad.channel == "green"));
}

TEST_CASE_METHOD(WithCompiler, "kernels that compute wrongly or do not load are not used", "[.][hiprtc]") {
  const auto [pattern, replacement, saying] = GENERATE(table<const char*, const char*, const char*>({
      {", 47;", ", 46;", "computes page hashes wrongly"},
      {R"((ld[.a-z]*)\.u8)", "$1.s8", "computes page hashes wrongly"},
      {R"((atom|red)\.global\.add)", "$1.global.and", "10:10:10:2 wrongly"},
      {R"(\.entry)", "junk", "hipModuleLoadData failed"},
  }));
  const Miscompiled kernels(pattern, replacement);
  const std::unique_ptr<Engine> engine = create({mock_library()});
  CHECK_THAT(only_workaround(*engine), contains(saying));
  CHECK(changes_as_on_cpu(*engine));
}

TEST_CASE_METHOD(WithCompiler, "arrays that are not copied on the device are read back", "[.][hiprtc]") {
  const Setting defect("HIP_MOCK_DEFECT", "array-to-device");
  const std::unique_ptr<Engine> engine = create({mock_library()});
  CHECK_THAT(only_workaround(*engine), contains("an array's copy"));
  CHECK(changes_as_on_cpu(*engine));
}

TEST_CASE_METHOD(WithCompiler, "a device with no room for an array's copy loses no change", "[.][hiprtc]") {
  const std::unique_ptr<Engine> engine = create({mock_library()});
  engine->create_array(1, {rgb10a2, 8, 8});
  engine->write(1, 0, noise(256, 1));
  const Setting defect("HIP_MOCK_DEFECT", "full");
  CHECK(engine->changed_pages() == std::vector<trace::PageChange>{{1, 0, trace::hash_page(noise(256, 1))}});
  CHECK_THAT(only_workaround(*engine), contains("hipMalloc failed"));
}

TEST_CASE("without a compiler pages are read back, into pinned memory if there is any") {
  const bool pins = GENERATE(true, false);
  const Setting compiler("LOCKSTEP_HIPRTC", "/missing.so");
  const Setting defect("HIP_MOCK_DEFECT", pins ? "" : "no-pinning");
  const std::unique_ptr<Engine> engine = create({mock_library()});
  CHECK_THAT(only_workaround(*engine), contains("no hiprtc"));
  CHECK(changes_as_on_cpu(*engine));
  add_buffer(*engine, 1, 5 * page_size);
  const std::map<std::string, uint64_t> expected{
      {pins ? "pinned" : "down", 5 * page_size + 2 * GuardBands::band_bytes}};
  CHECK(traffic_of([&] { engine->changed_pages(); }) == expected);
}

TEST_CASE("reading back goes round its windows, and a failed read loses no change") {
  constexpr uint64_t window = HostHasher::window_pages * page_size;
  const std::vector<uint64_t> sizes{100, window - page_size, HostHasher::window_count * window + 5, 0,
                                    3 * page_size + 1};
  // Each page is full of its own number, so a stale or unpadded one has another hash.
  const auto fill = [](trace::ResourceId id, uint64_t offset, MutableByteView into) {
    for (uint64_t at = 0; at < into.size(); at += page_size)
      std::memset(&into[at], static_cast<int>((id + (offset + at) / page_size) % 255 + 1),
                  std::min(page_size, into.size() - at));
  };
  bool fails = true;
  HostHasher hasher([](size_t) { return nullptr; },
                    [&](trace::ResourceId id, uint64_t offset, MutableByteView into) {
                      if (id == 4 && std::exchange(fails, false)) fail("no answer");
                      fill(id, offset, into);
                    });
  PageHistory history;
  std::vector<trace::PageChange> expected;
  for (trace::ResourceId id = 0; id < sizes.size(); ++id) {
    history.track(id, sizes[id]);
    for (uint32_t page = 0; page < trace::page_count(sizes[id]); ++page) {
      Bytes bytes(std::min(page_size, sizes[id] - page * page_size));
      fill(id, page * page_size, bytes);
      expected.push_back({id, page, trace::hash_page(bytes)});
    }
  }
  const auto sweep = [&] {
    return history.sweep([&](std::span<const PageRun> runs) { return hasher.hash(runs); });
  };
  CHECK_THROWS_WITH(sweep(), "no answer");
  const bool same = sweep() == expected;
  CHECK(same);
  history.mark_all_dirty();
  CHECK(sweep().empty());
}

}  // namespace
}  // namespace lockstep::engine::hip
