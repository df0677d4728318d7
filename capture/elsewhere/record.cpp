// The recorder's place on a system that has no interposer.

#include "capture/recorder/record.h"

#include "base/error.h"

namespace lockstep::capture {
namespace {

[[noreturn]] void refuse() {
  fail<Unavailable>("recording needs Linux; record there, and replay the trace here");
}

}  // namespace

std::filesystem::path cpu_driver_library() {
  refuse();
}

Outcome record(const Options& /*options*/) {
  refuse();
}

}  // namespace lockstep::capture
