#pragma once

// A trace with its checksums and compression taken off, so that mutations reach its tables.
//
// Each chunk is a marker, its kind and its decompressed payload. A PAGE stays as it is stored, and an input
// may leave out those of the committed traces. An INDX is XORed over the index that the chunks have.

#include <filesystem>
#include <map>

#include "base/bytes.h"
#include "base/hash.h"

namespace lockstep::fuzz {

/// Payloads, by hash.
using StoredPages = std::map<Hash, Bytes>;

/// Moves its pages to `pages`, if there is that.
Bytes unframe_trace(const std::filesystem::path& trace, StoredPages* pages);

/// Writes the trace, with those of `pages` that the input names.
void frame_trace(ByteView input, const StoredPages& pages, const std::filesystem::path& trace);

}  // namespace lockstep::fuzz
