#include "module/image.h"

#include <algorithm>

#include "base/error.h"
#include "module/binary/fatbin.h"
#include "module/binary/image_size.h"
#include "module/linking.h"
#include "module/ptx/syntax.h"
#include "tests/module/fixture.h"
#include "tests/support/catch.h"

namespace lockstep::module {
namespace {

using test::contains;
using test::module_fixture;

constexpr size_t first_entry = sizeof(FatbinHeader);

TEST_CASE("LZ4 and zstd fatbins unpack to what the plain one holds") {
  const std::vector<Code> plain = unpack(module_fixture("plain.fatbin"));
  const Bytes image = module_fixture(GENERATE("lz4.fatbin", "zstd.fatbin"));
  const std::vector<Code> codes = unpack(image);
  REQUIRE(codes.size() == 3);
  CHECK(image.size() < codes[0].bytes.size());
  for (size_t i = 0; i < codes.size(); ++i) CHECK(codes[i].bytes == plain.at(i).bytes);
  CHECK((codes[0].kind == CodeKind::cubin && codes[0].architecture == 80));
  CHECK((codes[2].kind == CodeKind::ptx && codes[2].bytes.back() != 0));
}

TEST_CASE("find_ptx takes the newest that fits, or else the oldest") {
  const Bytes image = module_fixture("zstd.fatbin");
  CHECK_THAT(find_ptx(image).value(), contains(".target sm_90a"));
  CHECK_THAT(find_ptx(image, 89).value(), contains(".target sm_80"));
  CHECK_THAT(find_ptx(image, 52).value(), contains(".target sm_80"));
  CHECK(!find_ptx(module_fixture("sample.cubin")));
  CHECK(find_ptx(module_fixture("sample.ptx")) == test::module_fixture_text("sample.ptx"));
}

/// A cubin for sm_90, with PTX for each of the `targets`.
Bytes fatbin_of(const char* cubin, const std::vector<std::string>& targets) {
  Bytes fatbin;
  for (const std::string& target : targets) {
    const Bytes pair = make_fatbin(module_fixture(cubin), 90, ".version 8.0\n.target " + target + '\n');
    const size_t ptx = first_entry + sizeof(EntryHeader) + load<EntryHeader>(&pair[first_entry]).payload_size;
    fatbin.insert(fatbin.end(), pair.begin() + (fatbin.empty() ? 0 : ptx), pair.end());
  }
  store<uint64_t>(&fatbin[offsetof(FatbinHeader, payload_size)], fatbin.size() - first_entry);
  return fatbin;
}

TEST_CASE("a GPU's PTX is what its cubin was built from, and any other is only the nearest") {
  const auto choice = [](const Bytes& image, uint32_t architecture = 90) {
    const Ptx ptx = ptx_for_gpu(image, architecture).value();
    return std::pair(ptx.architecture, ptx.is_source);
  };
  CHECK(choice(fatbin_of("sample.cubin", {"sm_80", "sm_90", "sm_120"})) == std::pair(90U, true));
  CHECK(choice(fatbin_of("sample.cubin", {"sm_75", "sm_80", "sm_120"})) == std::pair(80U, false));
  CHECK(choice(fatbin_of("sample.cubin", {"sm_120", "sm_100"})) == std::pair(100U, false));
  CHECK(choice(fatbin_of("sample.cubin", {"sm_80", "sm_90a"})) == std::pair(90U, false));
  CHECK(choice(fatbin_of("sample.cubin", {"sm_75", "sm_80"}), 89) == std::pair(80U, true));
  // This cubin was built from PTX for sm_89, and holds it.
  CHECK(choice(fatbin_of("lineinfo.cubin", {"sm_89", "sm_90"})) == std::pair(89U, true));
  CHECK(choice(fatbin_of("lineinfo.cubin", {"sm_90"})) == std::pair(89U, true));
  CHECK(!ptx_for_gpu(module_fixture("sample.cubin"), 90));
}

TEST_CASE("a cubin with line information holds its PTX, and a linked one that of each part") {
  const auto inside = [](const char* name) {
    return ptx::parse(ptx_for_gpu(module_fixture(name), 90).value().text);
  };
  const ptx::Module whole = ptx::parse(test::module_fixture_text("sample.ptx"));
  CHECK(inside("lineinfo.cubin").functions.size() == whole.functions.size());
  CHECK(inside("lineinfo.cubin").variables.size() == whole.variables.size());
  const ptx::Module linked = inside("linked.cubin");
  CHECK((linked.find_function("caller")->defined && linked.find_function("callee")->defined));
}

TEST_CASE("retarget only lowers a target") {
  CHECK(retarget(".target sm_120a, debug\n", 90) == ".target sm_90, debug\n");
  CHECK(retarget(".target sm_90a", 90) == ".target sm_90a");
  CHECK(retarget(".target sm_90a", 120) == ".target sm_90");
  CHECK(retarget("sm_1", 90) == "sm_1");
}

TEST_CASE("every form of an image has the same variables") {
  const Bytes image =
      module_fixture(GENERATE("sample.ptx", "sample.cubin", "relocatable.cubin", "lz4.fatbin"));
  std::vector<std::string> names = variable_names(image, GENERATE(86, 90, 120));
  std::ranges::sort(names);
  CHECK(names == std::vector<std::string>{"counter", "operations", "second_seed", "seeds", "weights"});
}

TEST_CASE("only the code that the device loads is decompressed") {
  Bytes image = module_fixture("zstd.fatbin");
  image[first_entry + 64] ^= 1;  // The start of the sm_80 cubin.
  CHECK_THROWS_WITH(variable_names(image, 86), contains("sm_80 is damaged"));
  CHECK(variable_names(image, 90).size() == 5);
  CHECK(variable_names(image, 75) == variable_names(image, 90));
}

TEST_CASE("a cubin names its architecture") {
  CHECK(unpack(module_fixture("sample.cubin")).at(0).architecture == 90);
}

TEST_CASE("image_at finds the end of each kind of image") {
  Bytes image = module_fixture(GENERATE("sample.ptx", "sample.cubin", "relocatable.cubin", "zstd.fatbin"));
  const size_t size = image.size();
  image.push_back(0);
  image.resize(size + 100, 'x');
  CHECK(image_at(image.data()).size() == size);

  const struct {
    uint32_t magic, version;
    const void* data;
  } wrapper{fatbin_wrapper_magic, 1, image.data()};
  CHECK(image_at(&wrapper).data() == image.data());
  CHECK(image_at(nullptr).empty());
}

TEST_CASE("a malformed image is refused") {
  CHECK_THROWS_WITH(unpack({}), contains("not PTX, a cubin or a fatbin"));
  const Bytes fatbin = module_fixture("lz4.fatbin");
  CHECK_THROWS_WITH(unpack(ByteView(fatbin).first(fatbin.size() - 1)), contains("its header says"));
  const auto with_field = [&](size_t offset, uint32_t value) {
    Bytes image = fatbin;
    store(&image[first_entry + offset], value);
    return image;
  };
  CHECK_THROWS_WITH(unpack(with_field(4, 0)), contains("does not fit"));
  CHECK_THROWS_WITH(unpack(with_field(12, UINT32_MAX)), contains("does not fit"));
  CHECK_THROWS_WITH(unpack(with_field(16, UINT32_MAX)), contains("larger than its entry"));
  CHECK_THROWS_WITH(unpack(with_field(56, 100)), contains("damaged"));
  CHECK_THROWS_WITH(unpack(with_field(60, 1)), contains("more than 1 GiB"));

  Bytes cubin = module_fixture("sample.cubin");
  CHECK_THROWS_WITH(variable_names(ByteView(cubin).first(cubin.size() / 2), 90), contains("cut off"));
  cubin[offsetof(ElfHeader, machine)] = 62;
  CHECK_THROWS_WITH(unpack(cubin), contains("not a 64-bit cubin"));
}

}  // namespace
}  // namespace lockstep::module
