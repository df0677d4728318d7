#include "base/os/backlog.h"

#include <optional>

#include "base/os/error_capture.h"

namespace lockstep {
namespace {

std::optional<Backlog> own;

}  // namespace

const Backlog& Backlog::of_this_process() {
  return own ? *own : own.emplace(create());
}

void Backlog::adopt(Backlog parents) {
  own.emplace(std::move(parents));
}

std::string ErrorCapture::take() const {
  const Backlog& backlog = Backlog::of_this_process();
  std::string text = backlog.take();
  const size_t whole = text.rfind('\n') + 1;
  backlog.put_back(text.size() - whole);
  text.resize(whole);
  return text;
}

}  // namespace lockstep
