#include "cli/output.h"

#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/file.h"
#include "base/names.h"

namespace lockstep::cli {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

}  // namespace

void print(std::FILE* stream, std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stream) != text.size()) {
    fail("cannot write the output: {}", std::strerror(errno));
  }
}

std::string message_line(const std::string& message) {
  return "lockstep: " + printable(message) + '\n';
}

void say(const std::string& message) {
  std::fputs(message_line(message).c_str(), stderr);
}

report::Style style_for(std::FILE* stream) {
  return {.colour = is_terminal(stream) && std::getenv("NO_COLOR") == nullptr};
}

Destination::Destination(const std::string& json)
    : json_(json.empty() ? nullptr : std::make_unique<ReportFile>("--json", json)) {}

void Destination::write(const std::string& text, const std::string& json) const {
  if (!json_ || !json_->is_standard_output()) print(stdout, text);
  if (json_) json_->write(json);
}

ProgressLine::ProgressLine(std::string unit) : unit_(std::move(unit)), wanted_(is_terminal(stderr)) {}

ProgressLine::~ProgressLine() {
  if (shown_) std::fputs(erase_line, stderr);
}

void ProgressLine::update(uint64_t done, uint64_t total) {
  using namespace std::chrono_literals;
  if (!wanted_ || total == 0) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_ < (shown_ ? 100ms : 500ms)) return;
  last_ = now;
  shown_ = true;
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(now - start_).count();
  std::fputs(
      fmt::format("{}{} {} of {} ({}%), {} s", erase_line, unit_, done, total, done * 100 / total, seconds)
          .c_str(),
      stderr);
}

}  // namespace lockstep::cli
