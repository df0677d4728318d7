#include "tests/engine/cpu/rig.h"
#include "tests/support/catch.h"

namespace lockstep::test {

using trace::page_size;
using Changes = std::vector<trace::PageChange>;

TEST_CASE("a range stays where it was recorded unless it is taken, or relocation is asked for") {
  Rig rig;
  CHECK(rig.address == Rig::wished_address);
  const uint64_t second = rig.engine->reserve({Rig::wished_address + 4096, 4096});
  const uint64_t third = rig.engine->reserve({Rig::wished_address + 8192, 4096});
  CHECK(second != Rig::wished_address + 4096);
  CHECK(third != second + 4096);

  Rig moved({.relocate = true});
  CHECK(moved.address != Rig::wished_address);
  CHECK(moved.address % 4096 == Rig::wished_address % 4096);
  CHECK(moved.run("st.u32 [%mine], %t;") == moved.each_thread([](uint32_t t) { return t; }));
  moved.argument = Rig::wished_address;
  CHECK_THAT(moved.outcome("st.u32 [%argument], 1;"), contains("out of bounds"));
}

TEST_CASE("bad resources are refused, and a freed one is gone") {
  Rig rig;
  constexpr uint64_t vast = uint64_t{1} << 42;
  CHECK_THROWS_AS(rig.engine->create_buffer(2, rig.engine->reserve({0x7000'0000'0000, vast}), vast),
                  Unsupported);
  CHECK_THROWS_AS(rig.engine->create_array(2, {{}, UINT32_MAX, UINT32_MAX, UINT32_MAX}), Unsupported);
  CHECK_THROWS_WITH(rig.engine->create_buffer(2, rig.address + 8, 8), contains("overlaps"));
  CHECK_THROWS_WITH(rig.engine->create_buffer(2, 4096, 8), contains("no reserved range"));
  CHECK_THROWS_WITH(rig.engine->write(Rig::buffer, Rig::words * 4 - 1, Bytes(2)), contains("outside"));
  CHECK_THROWS_WITH(
      rig.engine->create_object({1, Rig::buffer, trace::Sampler{}, trace::LinearView{0, {}, 64, 65, 64}}),
      contains("does not fit"));

  rig.argument = rig.address + 8192;
  rig.engine->create_buffer(2, rig.argument, 4);
  CHECK(rig.outcome("st.u32 [%argument], 1;") == "ran");
  rig.engine->destroy_resource(2);
  CHECK_THAT(rig.outcome("st.u32 [%argument], 1;"), contains("out of bounds"));
}

TEST_CASE("changed pages are those whose contents differ, whoever wrote them") {
  Rig rig;
  Bytes contents(3 * page_size + 10);
  rig.argument = rig.address + 8192;
  rig.engine->create_buffer(2, rig.argument, contents.size());
  const auto change = [&](uint32_t page) {
    return trace::PageChange{2, page, trace::hash_page(trace::page_of(contents, page))};
  };
  CHECK(rig.engine->changed_pages().empty());

  rig.run("st.u8 [%argument+196610], 5; st.u8 [%argument], 0;");
  contents[3 * page_size + 2] = 5;
  CHECK(rig.engine->changed_pages() == Changes{change(3)});
  rig.launch();
  CHECK(rig.engine->changed_pages().empty());

  rig.engine->fill({.to = {2, page_size - 2}, .extent = {4}, .value = 0x0102, .value_size = 2});
  store<uint32_t>(&contents[page_size - 2], 0x01020102);
  CHECK(rig.engine->changed_pages() == Changes{change(0), change(1)});

  rig.engine->write(2, 3 * page_size + 2, Bytes{0});
  CHECK(rig.engine->changed_pages() == Changes{{2, 3, trace::zero_page()}});
}

TEST_CASE("copies move boxes between the host, buffers and arrays") {
  Rig rig;
  rig.engine->create_array(2, {{}, 4, 2, 2});
  Bytes host{1, 2, 3, 4, 5, 6, 7, 8};
  const trace::Extent extent{2, 2, 2};
  const trace::Place pitched{Rig::buffer, 3, 10, 100};
  rig.engine->copy({.to = pitched, .extent = extent}, host);
  rig.engine->copy({.from = pitched, .to = {2, 1, 4, 8}, .extent = extent}, {});
  Bytes texels(16);
  rig.engine->copy({.from = {2, 0, 4, 8}, .extent = {4, 2, 2}}, texels);
  CHECK(texels == Bytes{0, 1, 2, 0, 0, 3, 4, 0, 0, 5, 6, 0, 0, 7, 8, 0});
}

TEST_CASE("variables start with their initialisers, addresses included") {
  const auto place = [](bool relocate) {
    Rig rig({.relocate = relocate});
    rig.load("ld.u64 %l0, [pointer]; ld.u32 %r0, [%l0]; st.u32 [%mine], %r0;",
             ".const .u32 numbers[2] = {3, 4}; .global .u64 pointer = generic(numbers)+4;");
    const engine::AddressRange numbers = rig.engine->bind_variable(2, rig.module, "numbers");
    CHECK(numbers.size == 8);
    CHECK(rig.engine->changed_pages() == Changes{{2, 0, trace::hash_page(Bytes{3, 0, 0, 0, 4})}});
    CHECK(rig.launch()[0] == 4);
    rig.engine->write(2, 4, Bytes{9});
    CHECK(rig.launch()[0] == 9);
    CHECK_THROWS_AS(rig.engine->bind_variable(3, rig.module, "absent"), Unsupported);
    return numbers.start;
  };
  CHECK(place(false) != place(true));
}

TEST_CASE("a handle is the wished one unless relocated, and only its low half counts") {
  const bool relocate = GENERATE(false, true);
  Rig rig({.relocate = relocate});
  rig.engine->create_array(2, {{image::ChannelKind::unsigned_integer, 32, 1}, 70});
  const uint64_t wish = trace::tag_handle(3, 1);
  const uint64_t handle = rig.engine->create_object({wish, 2});
  CHECK(trace::is_tagged(handle));
  CHECK((trace::untag_handle(handle) != 3) == relocate);

  rig.argument = trace::untag_handle(handle);
  const std::string round_trip = R"(
    shl.b32 %r0, %t, 2; sust.b.1d.b32.trap [%argument, {%r0}], {%t};
    tex.2d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [%argument, {%t, 0}]; st.u32 [%mine], %r0;)";
  CHECK(rig.run(round_trip) == rig.each_thread([](uint32_t t) { return t; }));
  CHECK(rig.engine->changed_pages().size() == 2);

  rig.shape.block = {71};
  CHECK_THAT(rig.outcome(round_trip), contains("surface access of 4 bytes at (280, 0) is out of bounds"));
  rig.engine->destroy_resource(2);
  CHECK_THAT(rig.outcome(round_trip), contains("no live texture or surface"));
}

}  // namespace lockstep::test
