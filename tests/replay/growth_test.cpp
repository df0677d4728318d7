// What replay keeps, and what it looks at in a step, must not follow the length of the trace or of a module.

#include "engine/cpu/memory.h"
#include "engine/table.h"
#include "replay/executor.h"
#include "tests/replay/rig.h"

using namespace lockstep;
using namespace lockstep::test;

namespace {

constexpr uint64_t large = 100 << 20;

/// Buffers come and go at ever new addresses, and a table keeps a pointer into the second.
std::filesystem::path leave_a_dangling_pointer(TraceBuilder& builder) {
  const trace::ResourceId table = builder.buffer(first_address, 16);
  for (trace::ResourceId id = 100; id < 120; ++id) {
    const uint64_t address = second_address + 2 * large * id;
    builder.event(trace::Resource{.id = id, .size = large, .address = address});
    if (id == 101) builder.upload(table, 4, pack(address + large));
    builder.event(trace::DestroyResource{id});
    builder.readback(table, 0, 16);
  }
  return builder.finish();
}

}  // namespace

TEST_CASE("regions that moved are given back, unless memory still points into them") {
  TraceBuilder builder;
  const std::filesystem::path path = leave_a_dangling_pointer(builder);
  const trace::Reader reader(path);
  const replay::Options options{.engine = "cpu", .relocate = true};
  const replay::Plan plan = replay::make_plan(reader, options);
  const std::unique_ptr<engine::Engine> engine = engine::create("cpu", {.relocate = true});
  const replay::NativeFolder natives;
  replay::Executor executor(*engine, reader, options, plan, natives);
  reader.for_each_event([&](const trace::Event& event) {
    compare::StepResult result;
    if (std::holds_alternative<trace::Step>(event)) {
      executor.execute(event, result, {[](const std::string&) {}, [] {}});
      CHECK(result.passed());
    } else {
      executor.pass(event);
    }
    return true;
  });
  // The cpu engine takes a buffer only in a reserved range, and hands out the ranges that move in order.
  const std::unique_ptr<engine::Engine> twin = engine::create("cpu", {.relocate = true});
  std::vector<size_t> held;
  for (size_t nth = 0; nth < plan.regions.size(); ++nth) {
    try {
      engine->release(twin->reserve(plan.regions[nth].range));
      held.push_back(nth);
    } catch (const Error&) {
      continue;
    }
  }
  CHECK(held == std::vector<size_t>{0, 2, 19, 20});

  for (const compare::Mode mode : {compare::Mode::isolated, compare::Mode::chained})
    CHECK(run(path, {.mode = mode, .relocate = true}).verdict() == compare::Verdict::pass);
}

TEST_CASE("the cpu engine looks for changes only in the pages that were written") {
  using Pages = engine::cpu::WrittenPages::Pages;
  engine::cpu::WrittenPages written;
  engine::cpu::Storage idle(large);
  engine::cpu::Storage busy(large);
  busy.write(0, 1)[0] = 1;
  idle.report_to(&written, 1);
  busy.report_to(&written, 2);
  busy.write(5 * trace::page_size, 1)[0] = 0;
  CHECK(written.take() == Pages{{2, 0}, {2, 5}});
  CHECK(busy.take_change(0).has_value());
  CHECK_FALSE(busy.take_change(5).has_value());
  CHECK(written.take().empty());
  busy.write(1, 1)[0] = 1;
  idle.write(0, 1)[0] = 1;
  idle.report_to(nullptr, 0);
  CHECK(written.take() == Pages{{2, 0}});
}

TEST_CASE("a state names a resource's objects, and the aliased allocations, without a search") {
  trace::State state;
  for (trace::ResourceId id = 1; id <= 4; ++id) {
    state.apply(
        trace::Resource{.id = id, .size = 64, .address = first_address * id, .allocation = std::min(id, 3U)});
    state.apply(trace::Object{id, std::min(id, 2U), trace::Sampler(), trace::LinearView{.width = 1}});
  }
  CHECK(state.aliased() == std::set<uint32_t>{3});
  state.apply(trace::DestroyResource{3});
  state.apply(trace::DestroyObject{2});
  CHECK(state.aliased().empty());
  CHECK(state.objects_of(1) == std::vector{&state.objects().at(1)});
  CHECK(state.objects_of(2).size() == 2);
}

TEST_CASE("ports that are each a copy of the whole module cost about as much as one") {
  constexpr int kernels = 40;
  std::string module = ptx_kernel("");
  for (int nth = 0; nth < kernels; ++nth) {
    const std::string text = ptx_kernel(increment + std::string(1000, ' '));
    module += ".visible .entry k" + std::to_string(nth) + text.substr(text.find("(.param"));
  }
  TraceBuilder builder;
  const trace::ResourceId buffer = builder.buffer(first_address, 4);
  const trace::ModuleId loaded = builder.module(module);
  const TemporaryFolder folder;
  for (uint32_t nth = 0; nth < kernels; ++nth) {
    const std::string name = "k" + std::to_string(nth);
    builder.launch(builder.kernel(loaded, name, {8, 8}), pack(first_address, first_address),
                   {{buffer, 0, pack(nth + 1)}});
    write_file(folder / (name + ".ptx"), as_bytes(module));
  }
  const trace::Reader reader(builder.finish());
  const replay::Options options{.engine = "cpu", .native = folder.path()};
  std::optional<TemporaryFolder> for_shim;
  const replay::NativeFolder natives =
      read_native_folder(reader, options, replay::make_plan(reader, options), for_shim);
  size_t bytes = 0;
  for (const replay::Replacement& file : natives.files) bytes += file.image.size();
  CHECK(bytes < 2 * module.size());
  const replay::Result result = replay::replay(reader, options);
  CHECK(result.verdict() == compare::Verdict::pass);
  CHECK(result.native_launches() == kernels);
}
