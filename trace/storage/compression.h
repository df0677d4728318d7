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
/// Compresses into `payload`, which has largest_stored_page bytes. Returns how many it used.
size_t compress_page(const Hash& hash, ByteView page, MutableByteView payload);
Hash stored_page_hash(ByteView payload);
/// Fills a whole page. The caller must check its hash.
void decompress_page(ByteView payload, MutableByteView page);

}  // namespace lockstep::trace
