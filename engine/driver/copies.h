#pragma once

// Copies and fills of boxes, by synchronous calls that every driver has. They may still be running on the
// device when they return.

#include "cuda/loader.h"
#include "cuda/transfer.h"

namespace lockstep::engine::driver {

/// One side of a copy: a place in a resource or, with no `memory`, a packed box at `host`.
struct Side {
  const cuda::Memory* memory = nullptr;
  trace::Place place;
  const uint8_t* host = nullptr;
};

void copy_box(const cuda::Driver& driver, const Side& from, const Side& to, const trace::Extent& extent);
void fill_box(const cuda::Driver& driver, const cuda::Memory& memory, const trace::Fill& fill);

/// Between a byte range of a resource's contents and the host.
void download(const cuda::Driver& driver, const cuda::Memory& memory, uint64_t offset, MutableByteView into);
void upload(const cuda::Driver& driver, const cuda::Memory& memory, uint64_t offset, ByteView bytes);

void zero(const cuda::Driver& driver, const cuda::Memory& memory);

}  // namespace lockstep::engine::driver
