#include "replay/messages.h"

namespace lockstep::replay {
namespace {

// Both ends are the same program, so values travel as their bytes. One field list serves both ways.

template <class Archive>
void fields(Archive& archive, compare::Flip& value) {
  archive(value.mean, value.max, value.hdr, value.first_exposure, value.last_exposure, value.exposures,
          value.map);
}

template <class Archive>
void fields(Archive& archive, compare::Metrics& value) {
  archive(value.pixels, value.values, value.differing_pixels, value.differing_values, value.differing_padding,
          value.peak, value.max_abs, value.mean_abs, value.max_rel, value.mean_rel, value.rmse, value.psnr,
          value.max_steps, value.step_histogram, value.shares, value.non_finite, value.writes, value.box,
          value.worst, value.ssim, value.flip);
}

template <class Archive>
void fields(Archive& archive, compare::Violation& value) {
  archive(value.limit, value.text);
}

template <class Archive>
void fields(Archive& archive, compare::Evidence& value) {
  archive(value.golden, value.actual);
}

template <class Archive>
void fields(Archive& archive, compare::Difference& value) {
  archive(value.resource, value.label, value.readback, value.parameters, value.first_byte,
          value.differing_bytes, value.hashed_pages, value.pixel, value.differing_pixels, value.golden,
          value.actual);
  archive(value.missed_bytes, value.extra_bytes, value.offset, value.layout, value.inferred, value.metrics,
          value.channels, value.masks, value.rule, value.violations, value.tolerated, value.inherited,
          value.evidence);
}

template <class Archive>
void fields(Archive& archive, Yield& value) {
  archive(value.pages, value.readback.size, value.readback.pages);
}

template <class Archive>
void fields(Archive& archive, Message& value) {
  compare::StepResult& step = value.step;
  archive(value.kind, value.text, value.selected, value.moved, value.page, value.yield);
  archive(step.varies_on_reference, step.poisoned_bytes, step.digest);
  archive(value.engine.device, value.engine.architecture, value.engine.driver, value.engine.library,
          value.engine.switches, value.engine.workarounds);
  archive(step.step, step.frame, step.operation, step.kernel, step.launch, step.native, step.status,
          step.reason, step.differences);
  archive(step.seconds, step.fallback, step.on_cpu, step.approximations, step.label);
}

/// `Transfer` moves bytes between a value and the message, one way or the other.
template <class Transfer>
struct Archive {
  Transfer transfer;

  template <class... Values>
  void operator()(Values&... values) {
    (one(values), ...);
  }

  template <class Value>
  void one(Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      transfer(reinterpret_cast<uint8_t*>(&value), sizeof value);
    } else if constexpr (requires { value.resize(0); }) {
      auto size = static_cast<uint32_t>(value.size());
      one(size);
      value.resize(size);
      if constexpr (std::is_trivially_copyable_v<typename Value::value_type>) {
        if (size != 0) transfer(reinterpret_cast<uint8_t*>(value.data()), size * sizeof value[0]);
      } else {
        for (auto& item : value) one(item);
      }
    } else if constexpr (requires { value.has_value(); }) {
      bool present = value.has_value();
      one(present);
      if (present) one(value ? *value : value.emplace());
    } else {
      fields(*this, value);
    }
  }
};

template <class Transfer>
void transfer_message(Message& message, Transfer transfer) {
  Archive<Transfer>{transfer}(message);
}

}  // namespace

Bytes encode(const Message& message) {
  Bytes bytes;
  Message copy = message;
  transfer_message(copy, [&](const uint8_t* value, size_t size) {
    bytes.resize(bytes.size() + size);
    std::memcpy(&bytes[bytes.size() - size], value, size);
  });
  return bytes;
}

Message decode_message(ByteView bytes) {
  Message message;
  transfer_message(message, [&](uint8_t* value, size_t size) {
    if (size > bytes.size()) fail("a message from the worker is cut short");
    std::memcpy(value, bytes.data(), size);
    bytes = bytes.subspan(size);
  });
  return message;
}

}  // namespace lockstep::replay
