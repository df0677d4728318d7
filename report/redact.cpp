#include "report/redact.h"

#include <array>
#include <bit>
#include <cmath>

#include "base/serialize.h"
#include "tools/explain/result.h"

namespace lockstep::report {
namespace {

constexpr const char* redacted_reason = "the reason is redacted";

// Where one side is zero, an error is the other side's value, and its ulps are that value's bits.
// So of any size only the power of two above it is kept.

void blur(double& size) {
  if (size != 0 && std::isfinite(size))
    size = std::copysign(std::exp2(std::ceil(std::log2(std::abs(size)))), size);
}

void blur(uint64_t& steps) {
  if (steps != 0) steps = steps > uint64_t{1} << 63 ? UINT64_MAX : std::bit_ceil(steps);
}

// With one differing value, all the digits of a score would give that value away.

void floor_score(std::optional<double>& score) {
  if (score) score = std::floor(*score * 100) / 100;
}

double ceil_score(double score) {
  return std::ceil(score * 100) / 100;
}

void round_figure(gate::Figure figure, double& value) {
  using enum gate::Figure;
  constexpr std::array counts_and_times{mismatched,       faulted, unchecked, non_finite, untyped_bytes,
                                        mismatched_bytes, native,  on_cpu,    seconds};
  if (figure == psnr) {
    value = std::floor(value);
  } else if (std::ranges::count(counts_and_times, figure) == 0) {
    blur(value);
  }
}

/// Visits every field of a result, at any depth.
class Redactor {
 public:
  enum class Words : uint8_t { redacted, kept };

  explicit Redactor(const compare::Findings& findings, Words words = Words::redacted) : words_(words) {
    for (const compare::KernelTally& kernel : findings.kernels) kernels_.insert(kernel.name);
  }

  // What becomes of a field by its type.

  template <class Value>
  void redact(Value& value) const {
    if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value> || std::is_empty_v<Value> ||
                  requires { typename Value::period; }) {
      return;
    } else if constexpr (serialization::OneOf<Value, Bytes, float, std::vector<float>, Hash,
                                              std::filesystem::path>) {
      if (words_ == Words::redacted) value = {};
    } else if constexpr (requires { value.has_value(); }) {
      if (value) redact(*value);
    } else if constexpr (requires { value.valueless_by_exception(); }) {
      std::visit([this](auto& held) { this->redact(held); }, value);
    } else if constexpr (requires { typename Value::key_type; }) {
      redact_tree(value);
    } else if constexpr (requires { typename Value::allocator_type; }) {
      for (auto& element : value) redact(element);
    } else {
      redact_all_but(value);
    }
  }

  static void redact(double& figure) { blur(figure); }

  /// Empty text stays empty, and no other becomes so, since a verdict may turn on that.
  void redact(std::string& text) const {
    if (words_ == Words::redacted && !text.empty() && !kernels_.contains(text)) text = redacted_reason;
  }

  void redact(compare::Sentence& sentence) const {
    if (words_ == Words::redacted && sentence.plain_start() != sentence.text())
      sentence = compare::plain("{}{}", sentence.plain_start(), redacted_reason);
  }

  // The exceptions: names and times that stay, and figures that are rounded in another way.

  void redact(compare::WorstError& worst) const {
    redact_all_but(worst, worst.psnr);
    blur(worst.max_steps);
    worst.psnr = std::floor(worst.psnr);
  }

  void redact(compare::Metrics& metrics) const {
    metrics.worst.clear();
    redact_all_but(metrics, metrics.psnr, metrics.ssim, metrics.flip, metrics.outliers);
    blur(metrics.max_steps);
    metrics.psnr = std::floor(metrics.psnr);
    floor_score(metrics.ssim);
    if (auto& flip = metrics.flip)
      flip = compare::Flip{.mean = ceil_score(flip->mean), .max = ceil_score(flip->max), .hdr = flip->hdr};
  }

  void redact(compare::FileMetrics& metrics) const {
    redact_all_but(metrics, metrics.psnr, metrics.ssim, metrics.flip_mean, metrics.flip_max);
    metrics.psnr = std::floor(metrics.psnr);
    floor_score(metrics.ssim);
    for (std::optional<double>* score : {&metrics.flip_mean, &metrics.flip_max}) {
      if (*score) *score = ceil_score(**score);
    }
  }

  void redact(compare::Violation& violation) const {
    redact_all_but(violation, violation.limit);
    violation.text = "limit '" + violation.limit + "'";
  }

  void redact(compare::Difference& difference) const {
    difference.evidence.reset();
    redact_all_but(difference, difference.label, difference.rule);
  }

  void redact(compare::StepResult& step) const {
    step.approximations.clear();
    step.label.clear();  // A program may put values there.
    redact_all_but(step, step.call, step.kernel, step.seconds);
  }

  void redact(compare::KernelTally& kernel) const {
    kernel.approximations.clear();
    redact_all_but(kernel, kernel.seconds);
  }

  void redact(compare::Findings& findings) const {
    redact_all_but(findings, findings.policy);
    if (words_ == Words::redacted)
      findings.notes.emplace_back(
          "redacted: no contents or code, and errors are rounded up to a power of two");
  }

  void redact(compare::Grid::Row& row) const { redact_all_but(row, row.name); }
  void redact(compare::FileComparison& files) const { redact_all_but(files, files.golden, files.actual); }
  void redact(compare::FileComparison::Pair& pair) const { redact_all_but(pair, pair.golden, pair.actual); }
  void redact(replay::Fallback& fallback) const { redact_all_but(fallback, fallback.kernel); }
  void redact(replay::SkippedKernel& kernel) const { redact_all_but(kernel, kernel.name); }
  void redact(replay::Flaky& flaky) const { redact_all_but(flaky, flaky.name); }
  void redact(tools::Probe& probe) const { redact_all_but(probe, probe.native); }
  void redact(tools::Blame& blame) const { redact_all_but(blame, blame.suspects); }

  /// An engine that did not start has seen nothing of the trace.
  void redact(replay::RunInfo& run) const {
    redact_all_but(run, run.trace, run.recorded_on, run.engine, run.ran_on, run.engine_problem);
  }

  void redact(tools::Culprit& culprit) const {
    redact_all_but(culprit, culprit.name, culprit.together_with, culprit.command);
  }

  // Of an account, only kinds and positions stay.

  static void redact(std::optional<explainer::Value>& value) { value.reset(); }
  static void redact(std::vector<explainer::Value>& values) { values.clear(); }
  static void redact(std::vector<explainer::Execution>& executions) { executions.clear(); }
  static void redact(explainer::Site& site) { site = {site.block, site.thread, site.in_port, site.ptx_line}; }
  void redact(explainer::Place& place) const { redact_all_but(place, place.label); }
  void redact(explainer::Origin& origin) const { redact_all_but(origin, origin.label, origin.step_name); }

  void redact(gate::Change& change) const {
    redact_all_but(change, change.kernel, change.output, change.accepted, change.now);
    round_figure(change.figure, change.accepted);
    round_figure(change.figure, change.now);
  }

  static void redact(gate::Figures& figures) {
    for (auto& [figure, value] : figures) round_figure(figure, value);
  }

  void redact(gate::RunResult& run) const {
    redact_all_but(run, run.name, run.known_failure, run.shortfalls);
    // Any figure is better than its own rounding in a baseline.
    std::erase_if(run.better, [](const gate::Change& change) { return change.accepted == change.now; });
  }

 private:
  template <class Value>
  void redact_all_but(Value& value, const auto&... kept) const {
    const auto visit = [&](auto& member) {
      if (((static_cast<const void*>(&member) != &kept) && ...)) this->redact(member);
    };
    std::apply([&](auto&... members) { (visit(members), ...); }, members_of(value));
  }

  /// A set or a map, whose keys cannot change in place.
  template <class Tree>
  void redact_tree(Tree& tree) const {
    Tree redacted;
    while (!tree.empty()) {
      auto node = tree.extract(tree.begin());
      if constexpr (requires { node.mapped(); }) {
        redact(node.key());
        redact(node.mapped());
      } else {
        redact(node.value());
      }
      redacted.insert(std::move(node));
    }
    tree = std::move(redacted);
  }

  Words words_;
  std::set<std::string> kernels_;
};

// Its one field of its own is a path, and it is redacted as the Result that it extends.
static_assert(sizeof(tools::DiffResult) == sizeof(replay::Result) + sizeof(std::string));

}  // namespace

void redact(compare::FileResult& result) {
  Redactor(result).redact(result);
}

void redact(replay::Result& result) {
  Redactor(result).redact(result);
}

void redact(tools::Bisection& result) {
  redact(static_cast<replay::Result&>(result));
  Redactor(result).redact(static_cast<tools::Blame&>(result));
}

void redact(explainer::Result& result) {
  redact(static_cast<replay::Result&>(result));
  Redactor(result).redact(static_cast<explainer::Account&>(result));
}

void redact(gate::RunResult& run) {
  Redactor(run.result).redact(run);
}

void round_figures(gate::RunResult& run) {
  Redactor(run.result, Redactor::Words::kept).redact(run);
}

}  // namespace lockstep::report
