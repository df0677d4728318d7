#pragma once

// d4r's launch dump: a folder with manifest.txt, args.bin, alloc-N.bin and at times gpu-output/alloc-N.bin.

#include <filesystem>
#include <string>
#include <vector>

#include "trace/event.h"

namespace lockstep::tools::d4r {

constexpr const char* manifest_file = "manifest.txt";
constexpr const char* arguments_file = "args.bin";
constexpr const char* output_folder = "gpu-output";

struct Allocation {
  uint64_t id = 0;
  uint64_t base = 0;
  uint64_t size = 0;

  std::string file() const { return "alloc-" + std::to_string(id) + ".bin"; }
};

struct Pointer {
  uint64_t offset = 0;    ///< In the arguments.
  size_t allocation = 0;  ///< An index in Dump::allocations.
  uint64_t delta = 0;
};

/// A texture or a surface. A dump has nothing of it but its place in the arguments.
struct Handle {
  uint64_t offset = 0;
  bool is_texture = false;
};

struct Dump {
  std::string kernel;
  trace::Launch launch;  ///< Its grid, block, shared_bytes and parameters.
  std::vector<Allocation> allocations;
  std::vector<Pointer> pointers;
  std::vector<Handle> handles;
};

/// Reads the manifest and the arguments. Throws an Error that names the file and the line.
Dump read_dump(const std::filesystem::path& folder);

std::string manifest_text(const Dump& dump);

}  // namespace lockstep::tools::d4r
