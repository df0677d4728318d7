#include "module/binary/fatbin.h"

#include <lz4.h>
#include <zstd.h>

#include "base/error.h"
#include "base/limits.h"
#include "module/binary/image_size.h"

namespace lockstep::module {
namespace {

PackedCode describe(const EntryHeader& header, ByteView payload) {
  PackedCode code{.kind = header.kind == EntryHeader::ptx ? CodeKind::ptx : CodeKind::cubin,
                  .architecture = header.architecture,
                  .bytes = payload,
                  .unpacked_size = payload.size()};
  if ((header.flags & EntryHeader::family) != 0) code.reach = Reach::family;
  if ((header.flags & EntryHeader::exact) != 0) code.reach = Reach::exact;
  if ((header.flags & (EntryHeader::lz4 | EntryHeader::zstd)) == 0) return code;
  if (header.compressed_size > payload.size()) fail("a fatbin's compressed code is larger than its entry");
  code.compression = (header.flags & EntryHeader::zstd) != 0 ? Compression::zstd : Compression::lz4;
  code.bytes = payload.first(header.compressed_size);
  code.unpacked_size = header.unpacked_size;
  return code;
}

/// Whether `from` unpacks to exactly the size of `to`.
bool expand(Compression compression, ByteView from, MutableByteView to) {
  if (compression == Compression::zstd) {
    return ZSTD_decompress(to.data(), to.size(), from.data(), from.size()) == to.size();
  }
  const auto size = static_cast<int>(to.size());
  return from.size() <= INT32_MAX &&
         LZ4_decompress_safe(reinterpret_cast<const char*>(from.data()), reinterpret_cast<char*>(to.data()),
                             static_cast<int>(from.size()), size) == size;
}

}  // namespace

std::vector<PackedCode> read_fatbin(ByteView fatbin) {
  if (fatbin.size() < sizeof(FatbinHeader)) fail("the fatbin is cut off in its header");
  const auto header = load<FatbinHeader>(fatbin.data());
  if (header.header_size < sizeof header || !fits(header.header_size, header.payload_size, fatbin.size())) {
    fail("the fatbin has {} bytes, but its header says {} and {} more", fatbin.size(), header.header_size,
         header.payload_size);
  }
  std::vector<PackedCode> codes;
  for (ByteView rest = fatbin.subspan(header.header_size, header.payload_size); !rest.empty();) {
    const auto entry = rest.size() < sizeof(EntryHeader) ? EntryHeader{} : load<EntryHeader>(rest.data());
    if (entry.header_size < sizeof entry || !fits(entry.header_size, entry.payload_size, rest.size())) {
      fail("the fatbin's entry at byte {} does not fit in it", rest.data() - fatbin.data());
    }
    // Other kinds, such as link-time IR, are not code that a driver loads by itself.
    if (entry.kind == EntryHeader::ptx || entry.kind == EntryHeader::cubin) {
      codes.push_back(describe(entry, rest.subspan(entry.header_size, entry.payload_size)));
    }
    rest = rest.subspan(entry.header_size + entry.payload_size);
  }
  return codes;
}

Code decompress(const PackedCode& packed) {
  Code code{packed.kind, packed.architecture};
  if (packed.compression == Compression::none) {
    code.bytes.assign(packed.bytes.begin(), packed.bytes.end());
  } else {
    if (packed.unpacked_size > limits::unpacked_code_bytes) {
      fail("the fatbin's code for sm_{} claims to unpack to more than 1 GiB", packed.architecture);
    }
    const uint64_t ratio =
        packed.compression == Compression::zstd ? limits::best_zstd_ratio : limits::best_lz4_ratio;
    const bool is_possible = packed.unpacked_size <= packed.bytes.size() * ratio;
    if (is_possible) code.bytes.resize(packed.unpacked_size);
    if (!is_possible || !expand(packed.compression, packed.bytes, code.bytes)) {
      fail("the fatbin's compressed code for sm_{} is damaged", packed.architecture);
    }
  }
  if (code.kind == CodeKind::ptx)
    code.bytes.resize(std::min(as_text(code.bytes).find('\0'), code.bytes.size()));
  return code;
}

}  // namespace lockstep::module
