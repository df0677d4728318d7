#include "engine/hip/array.h"

#include <algorithm>

#include "base/error.h"

namespace lockstep::engine::hip {
namespace {

constexpr uint64_t largest_batch = 8 << 20;

Owned<ArrayHandle> create(const Runtime& runtime, const trace::ArrayShape& shape) {
  if ((shape.flags & trace::ArrayShape::cubemap) != 0) fail<Unsupported>("HIP has no cubemap arrays");
  if (shape.height == 0 && shape.depth != 0) fail<Unsupported>("the hip engine has no layered 1D arrays");
  const image::TexelFormat backing = backing_of(shape.format);
  const std::optional<uint32_t> format = to_cuda_format(backing);
  if (!format || shape.width == 0)
    fail<Unsupported>("HIP has no array of {} texels of {}", shape.width, to_string(shape.format));
  const ArrayDescriptor descriptor{shape.width, shape.height,     shape.depth,
                                   *format,     backing.channels, shape.flags};
  return LOCKSTEP_HIP_OWNED(runtime, hipArrayDestroy, hipArray3DCreate, &descriptor);
}

}  // namespace

Array::Array(const Runtime& runtime, const trace::ArrayShape& shape)
    : runtime_(runtime),
      shape_(shape),
      backing_row_bytes_(uint64_t{shape.width} * backing_of(shape.format).bytes()),
      handle_(create(runtime, shape)) {
  const Bytes zeros(batch_bytes(0));
  for (uint64_t row = 0; batch_bytes(row) != 0; row += batch_bytes(row) / shape_.row_bytes())
    write_rows(row, ByteView(zeros).first(batch_bytes(row)));
}

void Array::read(uint64_t offset, MutableByteView into) const {
  const uint64_t row = shape_.row_bytes();
  // Whole rows go straight to `into`, which may be pinned.
  while (!into.empty()) {
    const uint64_t x = offset % row;
    const bool is_whole = x == 0 && into.size() >= row;
    const uint64_t size = is_whole ? round_down(into.size(), row) : std::min(row - x, into.size());
    if (is_whole) {
      read_rows(offset / row, into.first(size));
    } else {
      Bytes whole(row);
      read_rows(offset / row, whole);
      std::copy_n(&whole[x], size, into.begin());
    }
    offset += size;
    into = into.subspan(size);
  }
}

void Array::write(uint64_t offset, ByteView bytes) {
  const uint64_t row = shape_.row_bytes();
  if (offset % row == 0 && bytes.size() % row == 0) return write_rows(offset / row, bytes);
  Bytes rows(round_up(offset % row + bytes.size(), row));
  read_rows(offset / row, rows);
  std::ranges::copy(bytes, &rows[offset % row]);
  write_rows(offset / row, rows);
}

void Array::copy_backing(Address to) const {
  const Copy3D copy{
      {.type = MemoryType::array, .array = handle()},
      {.type = MemoryType::device, .device = to, .pitch = backing_row_bytes_, .height = shape_.rows()},
      backing_row_bytes_,
      shape_.rows(),
      shape_.slices()};
  LOCKSTEP_HIP(runtime_, hipDrvMemcpy3D, &copy);
}

Strays Array::round_strays() {
  Strays all;
  if (!is_widened(shape_.format)) return all;
  Bytes rows;
  for (uint64_t row = 0; batch_bytes(row) != 0; row += rows.size() / shape_.row_bytes()) {
    rows.resize(batch_bytes(row));
    const Strays found = read_rows(row, rows);
    if (found.texels == 0) continue;
    write_rows(row, rows);
    if (all.texels == 0) all = {0, row * shape_.width + found.first_texel, found.channel};
    all.texels += found.texels;
  }
  return all;
}

Strays Array::read_rows(uint64_t first, MutableByteView into) const {
  if (!is_widened(shape_.format)) {
    transfer(first, into, Direction::to_host);
    return {};
  }
  Bytes floats(into.size() / shape_.row_bytes() * backing_row_bytes_);
  transfer(first, floats, Direction::to_host);
  return narrow(floats, into);
}

void Array::write_rows(uint64_t first, ByteView rows) {
  if (is_widened(shape_.format)) return transfer(first, widen(rows), Direction::to_array);
  transfer(first, rows, Direction::to_array);
}

void Array::transfer(uint64_t first, ByteView backing_rows, Direction direction) const {
  for (uint64_t row = first; !backing_rows.empty();) {
    const uint64_t y = row % shape_.rows();
    const uint64_t count = std::min(shape_.rows() - y, backing_rows.size() / backing_row_bytes_);
    const Copy3D::Side host{
        .type = MemoryType::host, .host = backing_rows.data(), .pitch = backing_row_bytes_, .height = count};
    const Copy3D::Side array{.y = y, .z = row / shape_.rows(), .type = MemoryType::array, .array = handle()};
    const bool to_host = direction == Direction::to_host;
    const Copy3D copy{to_host ? array : host, to_host ? host : array, backing_row_bytes_, count, 1};
    LOCKSTEP_HIP(runtime_, hipDrvMemcpy3D, &copy);
    backing_rows = backing_rows.subspan(count * backing_row_bytes_);
    row += count;
  }
  LOCKSTEP_HIP(runtime_, hipDeviceSynchronize);
}

uint64_t Array::batch_bytes(uint64_t first) const {
  const uint64_t left = shape_.rows() * shape_.slices() - first;
  return std::min(left, ceil_div(largest_batch, backing_row_bytes_)) * shape_.row_bytes();
}

}  // namespace lockstep::engine::hip
