#pragma once

// GPU code as a program hands it to the driver: PTX text, a cubin, or a fatbin that holds several.

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace lockstep::module {

enum class CodeKind : uint8_t { ptx, cubin };

struct Code {
  CodeKind kind = CodeKind::ptx;
  uint32_t architecture = 0;  ///< 89 for sm_89.
  Bytes bytes;                ///< Decompressed; PTX without trailing NULs.
};

/// The PTX texts and cubins in an image. Throws an Error on a malformed one.
std::vector<Code> unpack(ByteView image);

/// The PTX for the newest architecture up to `architecture`, or else the oldest; nothing if it has none. It
/// does not look inside cubins. For a recorded module, use trace::ptx_of().
std::optional<std::string> find_ptx(ByteView image, uint32_t architecture = UINT32_MAX);

/// The PTX that stands for what a device runs of an image.
struct Ptx {
  std::string text;
  uint32_t architecture = 0;
  /// The device runs it, or a cubin that was built from it. Otherwise it is merely the nearest, and may
  /// compute something else: source code can depend on the architecture.
  bool is_source = false;
  /// The image lists this PTX and no other, so any driver that compiles the image takes it.
  bool is_only = false;
};

/// For an NVIDIA GPU, which prefers a cubin. Nothing if the image holds no PTX, not even inside that cubin.
std::optional<Ptx> ptx_for_gpu(ByteView image, uint32_t architecture);
/// For a device that runs only PTX: as find_ptx(), or else what the nearest cubin holds.
std::optional<Ptx> ptx_for_interpreter(ByteView image, uint32_t architecture);

/// Whether NVIDIA GPUs of these two architectures both run the same part of the image.
bool gpus_choose_alike(ByteView image, uint32_t first, uint32_t second);

/// The text with a `.target` that a GPU of `architecture` accepts. It compiles there unless it uses an
/// instruction which that GPU lacks.
std::string retarget(std::string ptx, uint32_t architecture);

/// The `.global` and `.const` variables defined by the code that a device of `architecture` loads, or by
/// the newest PTX if none suits it.
std::vector<std::string> variable_names(ByteView image, uint32_t architecture);

}  // namespace lockstep::module
