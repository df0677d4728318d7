#include "capture/interposer/graphs/stream_captures.h"

namespace lockstep::capture {
namespace {

thread_local RelaxedCapture* in_force = nullptr;

}  // namespace

using namespace cuda;

bool is_being_captured(const Driver& driver, CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return attempt(driver.cuStreamIsCapturing, stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

RelaxedCapture::RelaxedCapture(const Driver& driver, const StreamCaptures& captures) : driver_(driver) {
  if (!captures.any()) return;
  exchange();
  in_force = this;
}

RelaxedCapture::~RelaxedCapture() {
  if (in_force != this) return;
  exchange();
  in_force = nullptr;
}

void RelaxedCapture::exchange() {
  attempt(driver_.cuThreadExchangeStreamCaptureMode, &other_mode_);
}

RelaxedCapture::Pause::Pause(bool applies) : paused_(applies ? in_force : nullptr) {
  if (paused_ != nullptr) paused_->exchange();
}

RelaxedCapture::Pause::~Pause() {
  if (paused_ != nullptr) paused_->exchange();
}

}  // namespace lockstep::capture
