/* A native engine is a shared library, NAME.engine.so in a native folder, that takes over a run of recorded
 * launches with the copies and fills between them. It defines `lockstep_engine`, and links to nothing of
 * Lockstep's. docs/porting.md is the manual.
 *
 * Every change to these declarations raises the version, so that an older Lockstep refuses the library. */

#ifndef LOCKSTEP_NATIVE_ENGINE_H
#define LOCKSTEP_NATIVE_ENGINE_H

/* NOLINTBEGIN: this is C. */

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LOCKSTEP_ENGINE_VERSION 1

/* The kinds of step. */
enum { LOCKSTEP_LAUNCH = 0, LOCKSTEP_COPY = 1, LOCKSTEP_UPLOAD = 2, LOCKSTEP_FILL = 3 };

/* Flags of lockstep_run.map(). Memory may be both an input and an output. */
enum {
  LOCKSTEP_INPUT = 1,  /* It holds what the run starts with. */
  LOCKSTEP_OUTPUT = 2, /* It is compared, and later steps get it. Unless it is an input, write all of it. */
  LOCKSTEP_DEVICE = 4  /* It lies in device memory, and not on the host. */
};

/* One side of a copy or a fill. Row y of slice z starts at offset + y * row_pitch + z * slice_pitch. */
typedef struct lockstep_place {
  uint64_t name; /* For map(): the address at which a buffer starts, or a token for an array. */
  uint64_t offset, row_pitch, slice_pitch;
} lockstep_place;

/* A step as it was recorded. What does not apply to its kind is 0. */
typedef struct lockstep_step {
  uint32_t kind;

  const char* kernel;     /* Mangled. */
  const void* parameters; /* Its addresses and handles are the recorded ones: names for map(). */
  uint32_t parameter_bytes;
  uint32_t grid[3], block[3], shared_bytes;

  lockstep_place from, to;
  uint64_t width, height, depth; /* The width is in bytes. */
  const void* data;              /* Of an upload, tightly packed. */
  uint32_t value, value_bytes;   /* Of a fill. */
} lockstep_step;

/* A copy of some of the trace's memory, aligned to 256 bytes. It lasts until run() returns. */
typedef struct lockstep_memory {
  void* data;
  uint64_t size;
  /* Of an array or a texture; elsewhere null and 0. Texels are in their CUDA format, as in "rgba16f". */
  const char* format;
  uint64_t width, height, depth, row_pitch;
} lockstep_memory;

/* Call its functions only inside run(), and from one thread at a time. Once one has failed, the run cannot
 * pass, and Lockstep reports why. */
typedef struct lockstep_run lockstep_run;
struct lockstep_run {
  const lockstep_step* steps;
  uint32_t step_count;
  uint64_t frame;     /* Of the last step, from 1. */
  const char* engine; /* "hip", "cuda", "shim" or "cpu". */
  void* history;      /* The library's own: null in the first run, and then as the run before left it. */

  /* Declares an input or an output. `name` is a recorded address, and `size` the bytes from there; or it is a
   * texture's or a surface's handle or an array's token, and `size` is 0. Returns null on failure. */
  const lockstep_memory* (*map)(lockstep_run* run, uint64_t name, uint64_t size, uint32_t flags);

  /* The recorded address of a variable in the module of one of the run's kernels; 0 on failure. */
  uint64_t (*variable)(lockstep_run* run, const char* mangled_name);

  /* Runs a kernel of the device code beside the library, as in NAME.engine.hip, and waits for it. Returns 0
   * on failure. A library may just as well call the GPU's runtime itself. */
  int (*launch)(lockstep_run* run, const char* kernel, const uint32_t grid[3], const uint32_t block[3],
                uint32_t shared_bytes, const void* parameters, uint32_t parameter_bytes);
};

typedef struct lockstep_native_engine {
  uint32_t version; /* LOCKSTEP_ENGINE_VERSION. */
  /* A pattern for each launch of the run, in order, and then a null. */
  const char* const* launches;
  /* Does the run's work, and returns once the device has finished it. Returns null, or else why it cannot. */
  const char* (*run)(lockstep_run* run);
} lockstep_native_engine;

#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
    extern const lockstep_native_engine lockstep_engine;

#ifdef __cplusplus
}
#endif

/* NOLINTEND */

#endif
