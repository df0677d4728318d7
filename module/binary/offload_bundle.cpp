#include "module/binary/offload_bundle.h"

#include <libdeflate.h>
#include <zstd.h>

#include <memory>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace lockstep::module {
namespace {

constexpr std::string_view plain_magic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view compressed_magic = "CCOB";

enum Method : uint16_t { zlib = 0, zstd = 1 };

ByteView slice(ByteView bundle, uint64_t offset, uint64_t size) {
  if (!fits(offset, size, bundle.size())) fail("the offload bundle is cut off or damaged");
  return bundle.subspan(offset, size);
}

/// Reads the field at `at`, and moves past it.
template <class T>
T take(ByteView bundle, uint64_t& at) {
  return load<T>(slice(bundle, std::exchange(at, at + sizeof(T)), sizeof(T)).data());
}

/// Whether `from` unpacks to exactly the size of `to`.
bool expand(uint16_t method, ByteView from, MutableByteView to) {
  if (method == zstd) return ZSTD_decompress(to.data(), to.size(), from.data(), from.size()) == to.size();
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return method == zlib && inflater != nullptr &&
         libdeflate_zlib_decompress(inflater.get(), from.data(), from.size(), to.data(), to.size(),
                                    nullptr) == LIBDEFLATE_SUCCESS;
}

/// Version 2 added the file's size to the header, and version 3 widened both sizes.
Bytes decompress(ByteView bundle) {
  uint64_t at = compressed_magic.size();
  const auto version = take<uint16_t>(bundle, at);
  const auto method = take<uint16_t>(bundle, at);
  if (version < 1 || version > 3) fail<Unsupported>("the offload bundle is compressed in format {}", version);
  const auto size = [&] { return version == 3 ? take<uint64_t>(bundle, at) : take<uint32_t>(bundle, at); };
  if (version > 1) bundle = slice(bundle, 0, size());
  const uint64_t unpacked_size = size();
  take<uint64_t>(bundle, at);  // A hash.
  if (unpacked_size > limits::unpacked_code_bytes)
    fail("the offload bundle claims to unpack to more than 1 GiB");
  const ByteView packed = bundle.subspan(at);
  const uint64_t ratio = method == zstd ? limits::best_zstd_ratio : limits::best_deflate_ratio;
  if (unpacked_size > packed.size() * ratio)
    fail("the offload bundle is damaged: it claims to unpack to {} bytes from {}", unpacked_size,
         packed.size());
  Bytes plain(unpacked_size);
  if (!expand(method, packed, plain)) fail("the offload bundle's compressed data is damaged");
  return plain;
}

std::vector<Bytes> read_entries(ByteView bundle) {
  if (!as_text(bundle).starts_with(plain_magic)) fail("the offload bundle is cut off or damaged");
  uint64_t at = plain_magic.size();
  uint64_t total = 0;
  std::vector<Bytes> entries;
  for (auto left = take<uint64_t>(bundle, at); left > 0; --left) {
    const auto offset = take<uint64_t>(bundle, at);
    const ByteView entry = slice(bundle, offset, take<uint64_t>(bundle, at));
    const auto name_size = take<uint64_t>(bundle, at);
    at += slice(bundle, at, name_size).size();
    total += entry.size();
    if (total > bundle.size()) fail("the offload bundle's entries overlap");
    entries.emplace_back(entry.begin(), entry.end());
  }
  return entries;
}

}  // namespace

bool is_offload_bundle(ByteView image) {
  return as_text(image).starts_with(plain_magic) || as_text(image).starts_with(compressed_magic);
}

std::vector<Bytes> read_offload_bundle(ByteView bundle) {
  return as_text(bundle).starts_with(compressed_magic) ? read_entries(decompress(bundle))
                                                       : read_entries(bundle);
}

}  // namespace lockstep::module
