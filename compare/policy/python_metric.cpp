#include "compare/policy/python_metric.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/os/worker.h"
#include "base/python.h"
#include "base/text_file.h"

namespace lockstep::compare {
namespace {

std::string name_of(const PythonLimit& limit) {
  return fmt::format("{}:{}", limit.file.filename().string(), limit.function);
}

/// Calls `entry` with the limit's file, its source and the function's name, and then with `more`.
std::string call(const std::string& entry, const PythonLimit& limit, const std::vector<ByteView>& more = {}) {
  const std::string path = limit.file.string();
  const std::string source = read_text_file(limit.file);
  std::vector<ByteView> arguments{as_bytes(path), as_bytes(source), as_bytes(limit.function)};
  arguments.insert(arguments.end(), more.begin(), more.end());
  return python::call(entry, arguments);
}

void load_metrics(const Policy& policy) {
  for (const Rule& rule : policy.rules) {
    for (const PythonLimit& limit : rule.python_limits) {
      try {
        call("load_metric", limit);
      } catch (const Unavailable& error) {
        fail<Unavailable>("{}:{}: {}", policy.file, rule.line, error.what());
      } catch (const Error& error) {
        fail<python::Raised>("{}:{}: {} does not load: {}", policy.file, rule.line, name_of(limit),
                             error.what());
      }
    }
  }
}

/// Sends a letter for the outcome, and then what `work` returned or the message of what it threw.
void report_on(const std::function<Bytes()>& work, const Worker::Send& send) {
  const auto send_as = [&](uint8_t letter, Bytes bytes) {
    bytes.insert(bytes.begin(), letter);
    send(bytes);
  };
  const auto message_of = [](std::string_view text) { return Bytes(text.begin(), text.end()); };
  try {
    send_as('=', work());
  } catch (const Unavailable& error) {
    send_as('U', message_of(error.what()));
  } catch (const python::Raised& error) {
    send_as('R', message_of(error.what()));
  } catch (const std::exception& error) {
    send_as('E', message_of(error.what()));
  }
}

std::string to_json(const Rule& rule, const image::Layout& layout, bool only_changed) {
  std::string channels;
  for (const uint32_t channel : rule.channels)
    channels += fmt::format("{}{}", channels.empty() ? "" : ",", channel);
  std::string masks;
  for (const Rectangle& mask : rule.masks)
    masks +=
        fmt::format("{}[{},{},{},{}]", masks.empty() ? "" : ",", mask.x, mask.y, mask.width, mask.height);
  return fmt::format(R"({{"layout":{},"channels":[{}],"masks":[{}],"only_changed":{}}})", to_python(layout),
                     channels, masks, only_changed);
}

}  // namespace

std::string to_python(const image::Layout& layout) {
  return fmt::format(R"({{"element":"{}","channels":{},"width":{},"height":{},"depth":{},"pitch":{}}})",
                     to_string(layout.element), layout.channels, layout.width, layout.height, layout.depth,
                     layout.pitch());
}

bool has_python_metrics(const Policy& policy) {
  return std::ranges::any_of(policy.rules, [](const Rule& rule) { return !rule.python_limits.empty(); });
}

Bytes run_apart(const Policy& policy, std::chrono::milliseconds limit, const std::function<Bytes()>& work) {
  Worker worker([&](const Worker::Send& send) { report_on(work, send); });
  Bytes message;
  const Worker::Outcome outcome = worker.receive(message, limit);
  if (outcome != Worker::Outcome::message) {
    fail("{}: the process that runs its metrics {}", policy.file,
         outcome == Worker::Outcome::timed_out ? "did not answer" : worker.stop());
  }
  const uint8_t letter = message.front();
  message.erase(message.begin());
  if (letter == '=') return message;
  const std::string text(as_text(message));
  if (letter == 'U') throw Unavailable(text);
  if (letter == 'R') throw python::Raised(text);
  throw Error(text);
}

void require_python_metrics(const Policy& policy) {
  if (!has_python_metrics(policy)) return;
  // This process is yet to fork, so it must not get the threads that NumPy starts.
  run_apart(policy, std::chrono::minutes(15), [&] {
    load_metrics(policy);
    return Bytes();
  });
}

void add_python_violations(const Rule& rule, const image::Layout& layout, const Contents& contents,
                           bool only_changed, std::vector<Violation>& violations) {
  for (const PythonLimit& limit : rule.python_limits) {
    double figure = 0;
    try {
      const std::string text = call("measure", limit,
                                    {as_bytes(to_json(rule, layout, only_changed)), contents.golden,
                                     contents.actual, contents.golden_before, contents.actual_before});
      if (std::from_chars(text.data(), text.data() + text.size(), figure).ec != std::errc())
        fail("it returned {}", text);
    } catch (const Error& error) {
      violations.push_back(
          {std::string(metric_error), fmt::format("{} failed: {}", name_of(limit), error.what())});
      continue;
    }
    const auto add = [&](const char* side, double bound) {
      violations.push_back(
          {"metric", fmt::format("{} is {}, which is not {} {}", name_of(limit), figure, side, bound)});
    };
    // Written so that NaN fails.
    if (limit.min && !(figure >= *limit.min)) add("at least", *limit.min);
    if (limit.max && !(figure <= *limit.max)) add("at most", *limit.max);
  }
}

}  // namespace lockstep::compare
