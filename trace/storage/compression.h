#pragma once

// The payloads of chunks. Each function may run on many threads, and throws on malformed input.

#include "trace/page.h"

namespace lockstep::trace {

constexpr int zstd_level = 1;
constexpr size_t largest_stored_page = page_size + page_size / 6;

Bytes compress_table(ByteView table);
Bytes decompress_table(ByteView payload);

/// `page` is a whole page.
Bytes compress_page(const Hash& hash, ByteView page);
/// The same into largest_stored_page bytes. Returns how many it took.
size_t compress_page(const Hash& hash, ByteView page, MutableByteView payload);
Hash stored_page_hash(ByteView payload);
/// The oldest format version that can read it.
uint32_t reader_for_page(ByteView payload);
/// Fills a whole page. The caller holds it against the hash that it asked for.
void decompress_page(ByteView payload, MutableByteView page);

/// By this process so far.
uint64_t pages_decompressed();

}  // namespace lockstep::trace
