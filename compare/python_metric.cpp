#include "compare/python_metric.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/python.h"
#include "base/text_file.h"
#include "base/worker.h"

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

/// A letter for the outcome, and then the message.
std::string try_loading(const Policy& policy) {
  for (const Rule& rule : policy.rules) {
    for (const PythonLimit& limit : rule.python_limits) {
      try {
        call("load_metric", limit);
      } catch (const Unavailable& error) {
        return fmt::format("U{}:{}: {}", policy.file, rule.line, error.what());
      } catch (const Error& error) {
        return fmt::format("E{}:{}: {} does not load: {}", policy.file, rule.line, name_of(limit),
                           error.what());
      }
    }
  }
  return "=";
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

void require_python_metrics(const Policy& policy) {
  if (std::ranges::all_of(policy.rules, [](const Rule& rule) { return rule.python_limits.empty(); })) return;
  // This process is yet to fork, so it must not get the threads that NumPy starts.
  Worker worker([&](const Worker::Send& send) { send(as_bytes(try_loading(policy))); });
  Bytes message;
  if (worker.receive(message, std::chrono::minutes(15)) != Worker::Outcome::message)
    fail("{}: while its metrics were loading, Python {}", policy.file, worker.stop());
  const std::string text(as_text(message).substr(1));
  if (message[0] == 'U') throw Unavailable(text);
  if (message[0] == 'E') throw python::Raised(text);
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
