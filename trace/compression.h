#pragma once

// The payloads of chunks. Each function may run on many threads, and throws on malformed input.

#include "trace/page.h"

namespace lockstep::trace {

Bytes compress_table(ByteView table);
Bytes decompress_table(ByteView payload);

/// `page` is a whole page.
Bytes compress_page(const Hash& hash, ByteView page);
Hash stored_page_hash(ByteView payload);
/// Fills a whole page. The caller holds it against the hash that it asked for.
void decompress_page(ByteView payload, MutableByteView page);

}  // namespace lockstep::trace
