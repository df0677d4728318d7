#include "compare/policy/python_metric.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/joined.h"
#include "base/output/inputs.h"
#include "base/python.h"
#include "base/serialize.h"
#include "base/text_file.h"

namespace lockstep::compare {
namespace {

std::string name_of(const PythonLimit& limit) {
  return fmt::format("{}:{}", limit.file.filename().string(), limit.function);
}

/// Calls `entry` with the limit's file, its source and the function's name, and then with `more`.
std::string call(const std::string& entry, const PythonLimit& limit, const std::vector<ByteView>& more = {}) {
  const std::string path = limit.file.string();
  std::vector<ByteView> arguments{as_bytes(path), as_bytes(limit.source), as_bytes(limit.function)};
  arguments.insert(arguments.end(), more.begin(), more.end());
  return python::call(entry, arguments);
}

/// Adds the rule's file and line to whatever `load` throws.
void load_each(Policy& policy, void (*load)(PythonLimit& limit)) {
  for (Rule& rule : policy.rules) {
    for (PythonLimit& limit : rule.python_limits) {
      try {
        load(limit);
      } catch (const Unavailable& error) {
        fail<Unavailable>("{}:{}: {}", policy.file, rule.line, error.what());
      } catch (const Error& error) {
        fail<python::Raised>("{}:{}: {} does not load: {}", policy.file, rule.line, name_of(limit),
                             error.what());
      }
    }
  }
}

struct Answer {
  enum class Thrown : uint8_t { nothing, unavailable, raised, error };

  Thrown thrown = Thrown::nothing;
  std::string message;
  Bytes result;
};

const Worker::Task loading("load-metrics", [](Worker::Input& input) {
  answer_with(input, [&] {
    auto policy = deserialize<Policy>(input.job);
    load_each(policy, [](PythonLimit& limit) { call("load_metric", limit); });
    return Bytes();
  });
});

std::string to_json(const Rule& rule, const image::Layout& layout, bool only_changed) {
  const std::string channels =
      joined(rule.channels, ",", [](uint32_t channel) { return std::to_string(channel); });
  const std::string masks = joined(rule.masks, ",", [](const Rectangle& mask) {
    return fmt::format("[{},{},{},{}]", mask.x, mask.y, mask.width, mask.height);
  });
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

void answer_with(const Worker::Input& input, const std::function<Bytes()>& work) {
  Answer answer;
  try {
    answer.result = work();
  } catch (const Unavailable& error) {
    answer = {Answer::Thrown::unavailable, error.what()};
  } catch (const python::Raised& error) {
    answer = {Answer::Thrown::raised, error.what()};
  } catch (const std::exception& error) {
    answer = {Answer::Thrown::error, error.what()};
  }
  input.send(serialize(answer));
}

Bytes await_answer(Worker worker, const Policy& policy, std::chrono::milliseconds limit) {
  Bytes message;
  const Worker::Outcome outcome = worker.receive(message, limit);
  if (outcome != Worker::Outcome::message) {
    fail("{}: the process that runs its metrics {}", policy.file,
         outcome == Worker::Outcome::timed_out ? "did not answer" : worker.stop());
  }
  auto answer = deserialize<Answer>(message);
  if (answer.thrown == Answer::Thrown::unavailable) throw Unavailable(answer.message);
  if (answer.thrown == Answer::Thrown::raised) throw python::Raised(answer.message);
  if (answer.thrown == Answer::Thrown::error) throw Error(answer.message);
  return std::move(answer.result);
}

void load_python_metrics(Policy& policy) {
  if (!has_python_metrics(policy)) return;
  load_each(policy, [](PythonLimit& limit) {
    note_input(limit.file);
    limit.source = read_text_file(limit.file);
  });
  await_answer(Worker(loading, serialize(policy)), policy, std::chrono::minutes(15));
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
