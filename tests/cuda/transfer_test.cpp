#include "cuda/transfer.h"

#include "base/error.h"
#include "tests/support/catch.h"

namespace lockstep::cuda {
namespace {

using test::contains;

constexpr image::TexelFormat rgba8{image::ChannelKind::unsigned_integer, 8, 4};

/// A buffer, and an array of 10 x 6 x 3 texels.
struct Resources : MemoryLookup {
  std::optional<Memory> find(CUdeviceptr address) const override {
    return address - buffer.address < buffer.size ? std::optional(buffer) : std::nullopt;
  }
  std::optional<Memory> find(CUarray handle) const override {
    return handle == array.array ? std::optional(array) : std::nullopt;
  }

  Transfer translate(const Endpoint& from, const Endpoint& to, const trace::Extent& extent) const {
    return to_transfer(to_memcpy(from, to, extent), *this);
  }

  Memory buffer{1, 4096, 0x10000};
  Memory array{2, 720, 0, reinterpret_cast<CUarray>(0x77), {rgba8, 10, 6, 3}};
};

std::vector<uint64_t> fields(const trace::Place& place) {
  return {place.resource, place.offset, place.row_pitch, place.slice_pitch};
}

TEST_CASE_METHOD(Resources, "a box between a buffer and an array translates both ways") {
  const Endpoint from{
      .type = CU_MEMORYTYPE_DEVICE, .address = 0x10010, .x = 4, .y = 1, .z = 1, .pitch = 64, .height = 8};
  const Endpoint to{.type = CU_MEMORYTYPE_ARRAY, .array = array.array, .x = 8, .y = 2, .z = 1};
  const trace::Copy copy = translate(from, to, {16, 3, 2}).copy;
  CHECK(fields(copy.from) == std::vector<uint64_t>{1, 16 + 4 + 64 + 512, 64, 512});
  CHECK(fields(copy.to) == std::vector<uint64_t>{2, 8 + 80 + 240, 40, 240});

  const trace::Copy again = translate(to_endpoint(buffer, copy.from, copy.extent),
                                      to_endpoint(array, copy.to, copy.extent), copy.extent)
                                .copy;
  CHECK(fields(again.from) == fields(copy.from));
  CHECK(fields(again.to) == fields(copy.to));
}

TEST_CASE_METHOD(Resources, "a pitched host box packs and unpacks") {
  Bytes host{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  Endpoint from = on_host(host.data());
  from.x = 1;
  from.y = 1;
  from.pitch = 4;
  const Transfer transfer = to_transfer(widen(narrow(to_memcpy(from, on_device(0x10000), {2, 2}))), *this);
  CHECK(fields(transfer.copy.from) == std::vector<uint64_t>{0, 0, 0, 0});
  Bytes packed(4);
  pack(transfer.host_from, transfer.copy.extent, packed);
  CHECK(packed == Bytes{5, 6, 9, 10});
  unpack(Bytes{50, 60, 90, 100}, transfer.copy.extent, transfer.host_from);
  CHECK(host == Bytes{0, 1, 2, 3, 4, 50, 60, 7, 8, 90, 100, 11});
}

TEST_CASE_METHOD(Resources, "a unified address is on the host unless a resource holds it") {
  const Transfer transfer = translate(unified(0x10008), unified(0x11000), {8});
  CHECK(fields(transfer.copy.from) == std::vector<uint64_t>{1, 8, 8, 8});
  CHECK(transfer.copy.to.on_host());
  CHECK(reinterpret_cast<uintptr_t>(transfer.host_to.start) == 0x11000);
}

TEST_CASE_METHOD(Resources, "boxes that leave their resource are refused") {
  const Endpoint host = on_host(this);
  Endpoint pitched = on_device(0x10000);
  pitched.pitch = 2048;
  CHECK_NOTHROW(translate(host, pitched, {2048, 2}));
  CHECK_THROWS_WITH(translate(host, pitched, {1, 3}), contains("outside its allocation"));
  CHECK_THROWS_WITH(translate(host, pitched, {2049, 2}), contains("less than the width"));
  CHECK_THROWS_WITH(translate(host, pitched, {1, uint64_t{1} << 53 | 1}), contains("address space"));
  CHECK_THROWS_WITH(translate(host, in_array(array.array, 4), {40}), contains("outside its array"));
  CHECK(translate(host, in_array(array.array, 2), {3}).copy.to.offset == 2);
  CHECK_THROWS_AS(translate(host, on_device(0x20000), {1}), Unsupported);
}

TEST_CASE_METHOD(Resources, "a fill counts values, and its box counts bytes") {
  const trace::Fill fill = to_fill({0x10004, 32, 7, 4, 3, 2}, *this);
  CHECK(fields(fill.to) == std::vector<uint64_t>{1, 4, 32, 64});
  CHECK(fill.extent.width == 12);
  CHECK_THROWS_WITH(to_fill({0x10002, 0, 7, 4, 1, 1}, *this), contains("not aligned"));
  CHECK_THROWS_WITH(to_fill({0x10004, 0, 7, 4, 1024, 1}, *this), contains("outside"));
}

TEST_CASE("array descriptors translate both ways") {
  const trace::ArrayShape shape =
      to_shape(CUDA_ARRAY3D_DESCRIPTOR{5, 0, 3, CU_AD_FORMAT_HALF, 2, CUDA_ARRAY3D_LAYERED});
  CHECK(shape.bytes() == 60);
  const CUDA_ARRAY3D_DESCRIPTOR back = to_descriptor(shape);
  CHECK(std::vector<uint64_t>{back.Width, back.Height, back.Depth, back.Format, back.NumChannels,
                              back.Flags} == std::vector<uint64_t>{5, 0, 3, 0x10, 2, 1});
  CHECK_THROWS_AS(to_shape(CUDA_ARRAY_DESCRIPTOR{4, 4, CU_AD_FORMAT_BC1_UNORM, 4}), Unsupported);
  CHECK_THROWS_WITH(to_shape(CUDA_ARRAY_DESCRIPTOR{4, 4, CU_AD_FORMAT_FLOAT, 3}), contains("3 channels"));
  CHECK_THROWS_WITH(to_shape(CUDA_ARRAY_DESCRIPTOR{0, 4, CU_AD_FORMAT_FLOAT, 1}), contains("0x4x0"));
}

TEST_CASE_METHOD(Resources, "a pitched texture translates both ways, and must fit") {
  const trace::Sampler sampler{
      {trace::AddressMode::border, trace::AddressMode::mirror}, trace::Filter::linear, 2, 4, {1, 2, 3, 4}};
  const CUDA_TEXTURE_DESC texture = to_descriptor(sampler);
  CHECK(texture.addressMode[0] == CU_TR_ADDRESS_MODE_BORDER);
  CUDA_RESOURCE_DESC resource = to_descriptor(buffer, trace::LinearView{512, rgba8, 8, 7, 512});
  CHECK(resource.res.pitch2D.devPtr == 0x10200);

  const trace::Object object = to_object(resource, &texture, *this);
  CHECK(std::vector<uint64_t>{object.resource, object.view->offset, object.view->width, object.view->height,
                              object.view->pitch} == std::vector<uint64_t>{1, 512, 8, 7, 512});
  CHECK(object.sampler->address == sampler.address);
  CHECK(object.sampler->filter == sampler.filter);
  CHECK(object.sampler->border == sampler.border);

  CHECK_THROWS_WITH(to_object(resource, nullptr, *this), contains("needs an array"));
  ++resource.res.pitch2D.height;
  const trace::LinearView cut = *to_object(resource, &texture, *this).view;
  CHECK(std::vector<uint64_t>{cut.width, cut.height, cut.declared_width, cut.declared_height} ==
        std::vector<uint64_t>{8, 7, 8, 8});
  CHECK(to_descriptor(buffer, cut).res.pitch2D.height == 8);
}

}  // namespace
}  // namespace lockstep::cuda
