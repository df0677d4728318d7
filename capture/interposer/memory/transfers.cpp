#include "capture/interposer/memory/transfers.h"

#include "capture/interposer/process.h"
#include "cuda/issue.h"

namespace lockstep::capture {
namespace {

using namespace cuda;

/// Nothing if the copy need not be split, or is one that the driver will refuse.
std::vector<CUDA_MEMCPY3D> parts_of(Recording& recording, const CUDA_MEMCPY3D& copy, CUstream stream) {
  if (!recording.resources.has_mappings() || recording.contexts.captures.holds(stream)) return {};
  try {
    std::vector<CUDA_MEMCPY3D> parts = split_by_mapping(copy, recording.pinned);
    if (parts.size() > 1) return parts;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): Steps will meet it again, and name it.
  }
  return {};
}

void copy_in_parts(Recording& recording, Call& call, const std::vector<CUDA_MEMCPY3D>& copies,
                   std::optional<CUstream> stream, bool waits) {
  // This wait is the program's own, and has no time limit.
  const Driver& driver = Process::get().driver();
  CUstream target = call.resolve(stream.value_or(nullptr));
  std::vector<Call::Part> parts;
  parts.reserve(copies.size());
  for (const CUDA_MEMCPY3D& copy : copies) {
    const auto issue = [&] {
      const CUresult result = issue_copy(driver, copy, target);
      return result == CUDA_SUCCESS && waits ? attempt(driver.cuStreamSynchronize, target) : result;
    };
    parts.push_back({issue, [&] { recording.steps.copy(call, copy, stream); }});
  }
  call.in_parts(parts);
}

/// Whether the word holds the awaited value already, so that the wait cannot be for a later step.
bool is_over(Recording& recording, Call& call, CUstream stream, const CUstreamBatchMemOpParams& wait) {
  const CUdeviceptr address = wait.writeValue.address;
  const size_t size = wait.writeValue.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ? 4 : 8;
  Context* context = recording.contexts.of(call.symbol(), stream);
  Bytes word;
  if (recording.pinned.holds(address)) {
    word.assign(reinterpret_cast<const uint8_t*>(address), reinterpret_cast<const uint8_t*>(address) + size);
  } else if (context != nullptr && recording.resources.find(address) &&
             recording.resources.find(address + size - 1)) {
    const ContextScope scope(*context);
    word = context->read({.size = size, .address = address});
  } else {
    return false;
  }
  word.resize(sizeof(uint64_t));
  return is_satisfied(wait, load<uint64_t>(word.data()));
}

}  // namespace

void record_copy(Recording& recording, Call& call, const CUDA_MEMCPY3D& copy,
                 std::optional<CUstream> stream) {
  const std::vector<CUDA_MEMCPY3D> parts = parts_of(recording, copy, call.resolve(stream.value_or(nullptr)));
  if (parts.empty()) return recording.steps.copy(call, copy, stream);
  copy_in_parts(recording, call, parts, stream, !stream);
}

void record_fill(Recording& recording, Call& call, const CUDA_MEMSET_NODE_PARAMS& fill, CUstream stream) {
  CUstream target = call.resolve(stream);
  const Endpoint box{.type = CU_MEMORYTYPE_DEVICE, .address = fill.dst, .pitch = fill.pitch};
  std::vector<Call::Part> parts;
  for (const CUDA_MEMCPY3D& piece :
       parts_of(recording, to_memcpy(box, box, {fill.width * fill.elementSize, fill.height}), target)) {
    const CUDA_MEMSET_NODE_PARAMS part{
        piece.dstDevice, fill.pitch, fill.value, fill.elementSize, piece.WidthInBytes / fill.elementSize,
        piece.Height};
    parts.push_back({[&, part] { return issue_fill(recording.driver, part, target); },
                     [&, part] { recording.steps.fill(call, part, target); }});
  }
  if (parts.empty() || fill.dst % fill.elementSize != 0) return recording.steps.fill(call, fill, target);
  call.in_parts(parts);
}

void record_copy_batch(Recording& recording, Call& call, CUstream stream, bool waits,
                       const std::function<std::vector<CUDA_MEMCPY3D>()>& describe) {
  std::vector<CUDA_MEMCPY3D> parts;
  try {
    for (const CUDA_MEMCPY3D& copy : describe()) {
      if (copy.WidthInBytes == 0 || copy.Height == 0 || copy.Depth == 0) fail("a copy is empty");
      for (const CUDA_MEMCPY3D& part : split_by_mapping(copy, recording.pinned)) {
        to_transfer(part, recording.pinned);
        parts.push_back(part);
      }
    }
  } catch (const Error&) {
    parts.clear();
  }
  // The driver refuses batches on the legacy stream, and must be the one to say so.
  CUstream target = call.resolve(stream);
  if (parts.empty() || target == nullptr || target == CU_STREAM_LEGACY ||
      recording.contexts.captures.holds(target))
    return recording.steps.unmodelled(call);
  copy_in_parts(recording, call, parts, stream, waits);
}

void record_word_operation(Recording& recording, Call& call, CUstream stream,
                           const CUstreamBatchMemOpParams& operation) {
  const auto& word = operation.writeValue;
  stream = call.resolve(stream);
  switch (word.operation) {
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
      return recording.steps.fill(call, to_memset(word.address, static_cast<uint32_t>(word.value64), 1),
                                  stream);
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
      return recording.steps.copy(call, to_memcpy(on_host(&word.value64), on_device(word.address), {8}),
                                  stream);
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
    case CU_STREAM_MEM_OP_WAIT_VALUE_64: {
      if (recording.contexts.captures.holds(stream) || recording.outbox.is_blind()) return;
      const bool is_harmless = is_over(recording, call, stream, operation);
      if (call.succeeds() && !is_harmless)
        recording.outbox.blind_spot(call.symbol(), "it waits for a value that has yet to be written");
      return;
    }
    case CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES:
    case CU_STREAM_MEM_OP_BARRIER: return;
  }
  if (call.succeeds())
    recording.outbox.blind_spot(call.symbol(), "it holds an operation that is not modelled");
}

void record_word_batch(Recording& recording, Call& call, CUstream stream,
                       std::span<CUstreamBatchMemOpParams> operations) {
  CUstream target = call.resolve(stream);
  if (recording.contexts.captures.holds(target)) return;
  std::vector<Call::Part> parts;
  parts.reserve(operations.size());
  for (CUstreamBatchMemOpParams& operation : operations) {
    const auto issue = [&] {
      const Driver& driver = recording.driver;
      return attempt(
          driver.cuStreamBatchMemOp != nullptr ? driver.cuStreamBatchMemOp : driver.cuStreamBatchMemOp_v1,
          target, 1, &operation, 0);
    };
    parts.push_back({issue, [&] { record_word_operation(recording, call, stream, operation); }});
  }
  call.in_parts(parts);
}

}  // namespace lockstep::capture
