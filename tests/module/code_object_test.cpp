#include "module/binary/code_object.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "module/binary/code_object_note.h"
#include "tests/module/fixture.h"
#include "tests/support/catch.h"
#include "tests/support/trace_builder.h"

namespace lockstep::module {
namespace {

using test::contains;
using test::module_fixture;

TEST_CASE("a code object lists the user's arguments, and its variables") {
  const CodeObject object = read_code_object(module_fixture("gfx1201.hsaco"), "gfx1201:xnack-");
  CHECK(object.target == "gfx1201");
  const CodeObject::Kernel* scale = object.find_kernel("scale");
  REQUIRE(scale != nullptr);
  std::vector<uint32_t> layout;
  for (const auto [offset, size] : scale->arguments) layout.insert(layout.end(), {offset, size});
  CHECK(layout == std::vector<uint32_t>{0, 1, 8, 8, 16, 16, 32, 4});
  CHECK(scale->kernarg_bytes > 40);
  CHECK(scale->shared_bytes == 256);
  CHECK(scale->wave_size == 32);
  CHECK(scale->max_block_threads == 1024);
  CHECK(object.find_kernel("nothing")->arguments.empty());
  CHECK(object.find_kernel("absent") == nullptr);

  REQUIRE(object.variables.size() == 2);
  CHECK(object.find_variable("d4r_grid_x")->initial == Bytes{7, 0, 0, 0});
  CHECK(object.find_variable("totals")->size == 800);
  CHECK(object.find_variable("totals")->initial.empty());
}

TEST_CASE("the target comes from the ELF header") {
  Bytes file = module_fixture("gfx1201.hsaco");
  file[48] = 0x48;
  CHECK_THROWS_WITH(read_code_object(file, "gfx1201"), contains("is for gfx1200, but the device is gfx1201"));
  file[48] = 0xfe;
  CHECK_THROWS_AS(read_code_object(file, "gfx1201"), Unsupported);
}

TEST_CASE("a target that the table lacks comes from the note") {
  Bytes file = module_fixture("gfx1201.hsaco");
  file[48] = 0x57;
  const auto noted = std::ranges::search(file, as_bytes("amdhsa--gfx1201"));
  REQUIRE(!noted.empty());
  std::ranges::copy(as_bytes("amdhsa--gfx1154"), noted.begin());
  CHECK(read_code_object(file, "gfx1154:xnack-").target == "gfx1154");
  CHECK_THROWS_WITH(read_code_object(file, "gfx1201"), contains("is for gfx1154, but the device is gfx1201"));
  noted.back() = '\x1b';
  CHECK(read_code_objects(file).at(0).target == "unknown target 0x57");
}

TEST_CASE("a generic target runs on the chips that the table gives it, or else on those of its name") {
  CHECK(target_runs_on("gfx11-generic", "gfx1154"));
  CHECK(target_runs_on("gfx12-5-generic", "gfx1250"));
  CHECK_FALSE(target_runs_on("gfx12-generic", "gfx1154"));
  CHECK_FALSE(target_runs_on("gfx12-generic", "gfx1250"));
  CHECK_FALSE(target_runs_on("gfx12-5-generic", "gfx1201"));
  CHECK_FALSE(target_runs_on("gfx1153", "gfx1154"));
}

TEST_CASE("a device takes its own object from a bundle, or else its family's") {
  const Bytes bundle = module_fixture("bundle.hsaco");
  CHECK(read_code_object(bundle, "gfx1100").target == "gfx1100");
  CHECK(read_code_object(bundle, "gfx1201").target == "gfx12-generic");
  CHECK_THROWS_AS(read_code_object(bundle, "gfx1101"), Unsupported);
  CHECK_THROWS_AS(read_code_object(bundle, "gfx1250"), Unsupported);

  const CodeObject own = read_code_object(module_fixture("compressed.hsaco"), "gfx1201");
  CHECK(own.target == "gfx1201");
  CHECK(read_code_objects(own.elf).at(0).kernels.size() == 2);
}

TEST_CASE("a bundle that claims more than could be packed in it is refused") {
  for (const uint16_t method : {0, 1}) {
    const Bytes claim =
        test::pack(std::array{'C', 'C', 'O', 'B'}, uint16_t{1}, method, uint32_t{1} << 30, Hash());
    CHECK_THROWS_WITH(read_code_objects(claim), contains("claims to unpack to 1073741824 bytes from 8"));
  }
}

TEST_CASE("a damaged code object is refused or read, and never overrun") {
  CHECK_THROWS_WITH(read_code_objects(module_fixture("sample.cubin")), contains("not an AMDGPU code object"));
  for (const char* name : {"gfx1201.hsaco", "bundle.hsaco", "compressed.hsaco"}) {
    const Bytes whole = module_fixture(name);
    size_t refused = 0;
    for (size_t at = 0; at < whole.size() - 8; at += whole.size() / 200) {
      CHECK_THROWS_AS(read_code_objects(ByteView(whole).first(at)), Error);
      Bytes damaged = whole;
      std::fill_n(&damaged[at], 8, 0xff);
      try {
        read_code_objects(damaged);
      } catch (const Error&) {
        ++refused;
      }
    }
    CHECK(refused > 0);
  }
  CHECK_THROWS_WITH(read_metadata_note(Bytes(1000000, 0x91)), contains("nested too deeply"));
  CHECK(read_metadata_note(as_bytes("\x81\xae"
                                    "amdhsa.kernels\x91\x91\x05"))
            .kernels.empty());
}

}  // namespace
}  // namespace lockstep::module
