#pragma once

// What the interposer and the recorder tell each other. Both come from one build, so the encoding is
// private and has no version.

#include <chrono>

#include "base/kernels/kernel_filter.h"
#include "trace/event.h"
#include "trace/metadata.h"

namespace lockstep::capture {

/// Names bytes sent ahead of the event that they belong to. 0 means none.
using BlobId = uint64_t;

struct EventMessage {
  trace::Event event;
  BlobId blob = 0;  ///< A Module's image or a Copy's host data.
};

/// The next slots of the page ring hold these pages.
struct Pages {
  std::vector<Hash> hashes;
};

/// The next slots of the page ring hold more of a blob. Every part but the last is whole pages.
struct BlobPart {
  BlobId blob = 0;
  uint64_t size = 0;
  bool is_image = false;
};

/// Asks for VariableNames.
struct VariableQuery {
  uint32_t architecture = 0;
  Bytes image;  ///< One that may never be stored. If empty, the image sent last.
};

/// Asks for a kernel's parameters in the PTX of the image sent last. The interposer waits for the
/// KernelLayout.
struct LayoutQuery {
  std::string kernel;
};

struct Warning {
  std::string text;
};

/// Nothing more will be recorded but the call log.
struct Stop {
  std::string reason;
};

/// From now on the recorder is to hold events back, or no longer; see HeldEvents.
struct HoldEvents {
  bool holds = false;
};

using Message = std::variant<EventMessage, Pages, BlobPart, VariableQuery, LayoutQuery, trace::Device,
                             Warning, Stop, HoldEvents>;

/// Is encoded as the Message of its EventMessage. Moving a step into one would take longer than encoding it.
struct StepMessage {
  const trace::Step& step;
  BlobId blob = 0;
};

// From the recorder

/// A `frame_end` that starts with this is a pattern for NVTX ranges and marks, not for kernels.
constexpr std::string_view nvtx_prefix = "nvtx=";

struct Settings {
  trace::Goldens goldens = trace::Goldens::steps;
  Range frames;
  std::string frame_end;
  KernelFilter kernels;
  bool tag_handles = true;
  std::chrono::milliseconds time_limit{};
  trace::Sweep sweep = trace::Sweep::all;
};

struct VariableNames {
  std::vector<std::string> names;
  std::string error;
};

struct KernelLayout {
  std::vector<trace::Parameter> parameters;
  std::string error;
};

/// Appends a Message, or one of these answers.
template <class T>
void encode(const T& value, Bytes& out);

/// Returns the size of the encoding. `room` holds it if it is large enough, and otherwise some part of it.
template <class T>
size_t encode_into(const T& value, MutableByteView room);
template <>
size_t encode_into(const StepMessage& value, MutableByteView room);

/// Throws an Error if `bytes` are cut short.
template <class T>
T decode(ByteView bytes);

}  // namespace lockstep::capture
