// The words of `lockstep explain`.

#include "report/account.h"

#include <fmt/core.h>

#include <array>

#include "base/names.h"
#include "report/report.h"

namespace lockstep::report {
namespace {

using explainer::Account;
using explainer::Divergence;
using explainer::Execution;
using explainer::Site;
using explainer::Value;
using image::Element;
using Kind = Divergence::Kind;

/// The rest are in the JSON.
constexpr size_t most_feeders_shown = 24;
constexpr size_t most_origins_shown = 8;
constexpr size_t instruction_width = 46;

std::string number_at(const Value& value, size_t offset) {
  const uint8_t* bytes = &value.bits[offset];
  if (value.element == Element::u64) return fmt::format("{}", load<uint64_t>(bytes));
  if (value.element == Element::i64) return fmt::format("{}", load<int64_t>(bytes));
  const double number = channel_value(value.element, bytes, 0);
  if (value.element == Element::f32) return fmt::format("{}", static_cast<float>(number));
  return element_bytes(value.element) <= 2 ? fmt::format("{:.5g}", number) : fmt::format("{}", number);
}

std::string describe(const Value& value) {
  if (value.is_predicate) return numbers_of(value);
  const bool is_unsigned = kind_of(value.element) == image::ChannelKind::unsigned_integer;
  const std::string numbers = numbers_of(value);
  return is_unsigned && numbers.size() > 4 ? bits_of(value)
         : is_unsigned                     ? numbers
                                           : fmt::format("{} ({})", numbers, bits_of(value));
}

std::string describe(const std::vector<Value>& values) {
  return joined(values, ", ", [](const Value& value) { return value.name + " = " + describe(value); });
}

std::string describe(const explainer::Place& place) {
  if (!place.pixel) return fmt::format("byte {} of {}", place.offset, place.label);
  const auto [x, y, z] = *place.pixel;
  return fmt::format("pixel ({}, {}{}), channel {}, of {}", x, y, z == 0 ? "" : fmt::format(", {}", z),
                     place.channel, place.label);
}

std::string describe(const explainer::Origin& origin) {
  if (origin.resource == 0) return fmt::format("byte {} of the parameters", origin.byte.value_or(0));
  return fmt::format("{}{}, {}", origin.byte ? fmt::format("byte {} of ", *origin.byte) : "", origin.label,
                     !origin.step ? "which no step has changed"
                     : *origin.step == 0
                         ? "which was written outside the trace's steps"
                         : fmt::format("which step {} ({}) wrote", *origin.step, demangle(origin.step_name)));
}

std::string thread_of(const Site& site) {
  return fmt::format("block ({}, {}, {}), thread ({}, {}, {})", site.block.x, site.block.y, site.block.z,
                     site.thread.x, site.thread.y, site.thread.z);
}

class Teller {
 public:
  explicit Teller(const explainer::Result& result)
      : account_(result), engine_(result.engine), has_port_(result.native_launches() != 0) {}

  Sentences tell() {
    if (account_.place) tell_value();
    if (account_.fault) add_site("it faults in " + thread_of(*account_.fault) + ", at", *account_.fault);
    tell_feeders();
    if (const auto& made = account_.non_finite) {
      add_site("it is first NaN or infinite in " + thread_of(made->site) + ", at", made->site);
      add_detail("inputs", describe(made->inputs));
      add_detail("result", describe(made->results));
      if (made->origin) add_detail("from", describe(*made->origin));
    }
    for (const Divergence& other : account_.passed_over) {
      add_site(other.kind == Kind::wrong ? "also wrong, but not the cause:"
                                         : fmt::format("passed over as {}:", noun_for(other.kind)),
               other.site);
    }
    if (account_.race.size() == 2) {
      add_site("a race: nothing orders this access of " + thread_of(account_.race[0]), account_.race[0]);
      add_site("and this store of " + thread_of(account_.race[1]), account_.race[1]);
    }
    if (account_.divergence) tell_divergence(*account_.divergence);
    if (const auto& span = account_.span) {
      lines_.push_back(
          fmt::format("probing makes the fault vanish; the smallest span found that keeps it, unprobed, is "
                      "PTX lines {} to {}",
                      span->first, span->last));
    } else if (!account_.divergence && account_.compared != 0 && account_.passed_over.empty()) {
      lines_.push_back(fmt::format("every result on the way is the same on {} as on cpu", engine_));
    }
    return std::move(lines_);
  }

 private:
  static const char* noun_for(Kind kind) {
    return std::array{"a wrong result", "rounding", "something that PTX leaves open",
                      "a read of what nothing has set", "a race"}
        .at(static_cast<size_t>(kind));
  }

  std::string code_at(const Site& site) const {
    const char* whose = site.in_port ? "port " : has_port_ ? "recorded " : "";
    std::string text = fmt::format("{}PTX line {}", whose, site.ptx_line);
    if (!site.source.empty()) text += " (" + site.source + ')';
    if (!site.instruction.empty())
      text += ": " + site.guard + (site.guard.empty() ? "" : " ") + site.instruction;
    return text;
  }

  void add_site(std::string heading, const Site& site) {
    lines_.push_back(std::move(heading));
    lines_.push_back("  " + code_at(site));
  }

  void add_detail(const char* name, const std::string& text) {
    if (!text.empty()) lines_.push_back(fmt::format("    {:<10}{}", name, text));
  }

  void tell_value() {
    std::string values;
    if (account_.golden) values = ": golden " + describe(*account_.golden);
    if (account_.golden && account_.actual)
      values += account_.actual->bits == account_.golden->bits ? ", as is the actual"
                                                               : ", actual " + describe(*account_.actual);
    lines_.push_back(fmt::format("step {}, {}{}", account_.step, describe(*account_.place), values));
    if (!account_.writer) return;
    add_site(fmt::format("{} {}, at",
                         account_.is_written ? "written by" : "never written; the reference writes it in",
                         thread_of(*account_.writer)),
             *account_.writer);
    if (account_.turn) add_site("that thread turned away at", *account_.turn);
  }

  void tell_feeders() {
    const std::span<const Execution> all = account_.feeders;
    if (all.empty()) return;
    const size_t skipped = all.size() - std::min(all.size(), most_feeders_shown);
    lines_.push_back(fmt::format("fed by {}{}", counted(account_.feeder_count, "instruction"),
                                 skipped == 0 ? ":" : ", among them:"));
    size_t origins = 0;
    for (size_t nth = 0; nth < all.size(); ++nth) {
      const auto& [site, inputs, results, origin] = all[nth];
      if (nth < skipped && (!origin || origins++ >= most_origins_shown)) continue;
      const bool is_others =
          account_.writer && (site.block != account_.writer->block || site.thread != account_.writer->thread);
      std::string line = fmt::format("  {:>6}  {:<{}}  {}", site.ptx_line, site.instruction,
                                     instruction_width, describe(results));
      if (!site.source.empty()) line += "  [" + std::filesystem::path(site.source).filename().string() + ']';
      if (is_others) line += "  in " + thread_of(site);
      lines_.push_back(line.substr(0, line.find_last_not_of(' ') + 1));
      if (origin) lines_.push_back(fmt::format("{:12}from {}", "", describe(*origin)));
    }
  }

  std::string heading_of(const Divergence& divergence) const {
    const std::string thread = thread_of(divergence.site);
    const bool is_engines = account_.compared != 0;
    switch (divergence.kind) {
      case Kind::rounding: return fmt::format("the cause is rounding that PTX allows, in {}, at", thread);
      case Kind::unspecified:
        return fmt::format("the cause is {}, in {}, at", noun_for(divergence.kind), thread);
      case Kind::unset:
        return fmt::format("{}: {} reads what nothing has set, at",
                           divergence.is_proved ? "proved" : "the best evidence", thread);
      default: break;
    }
    if (!divergence.is_proved) {
      return fmt::format("the best evidence, and no proof: {} in {}, at",
                         is_engines ? engine_ + " parts from cpu" : "the port goes wrong", thread);
    }
    if (is_engines)
      return fmt::format("proved: {} gets this instruction wrong, also when it runs alone; in {}, at",
                         engine_, thread);
    return fmt::format("proved: the port {} in {}, at",
                       divergence.kind == Kind::race ? "races" : "first parts from the recorded kernel",
                       thread);
  }

  void tell_divergence(const Divergence& divergence) {
    add_site(heading_of(divergence), divergence.site);
    add_detail("inputs", describe(divergence.inputs));
    if (divergence.expected) add_detail("expected", describe(*divergence.expected));
    if (divergence.actual) add_detail("actual", describe(*divergence.actual));
    if (divergence.recorded) lines_.push_back("  " + code_at(*divergence.recorded));
  }

  const Account& account_;
  std::string engine_;
  bool has_port_;
  Sentences lines_;
};

}  // namespace

std::string bits_of(const Value& value) {
  std::string digits;
  for (const uint8_t byte : value.bits) digits.insert(0, fmt::format("{:02x}", byte));
  return "0x" + digits;
}

std::string numbers_of(const Value& value) {
  if (value.is_predicate) return value.bits.at(0) != 0 ? "true" : "false";
  Sentences numbers;
  const size_t size = element_bytes(value.element);
  for (size_t offset = 0; offset + size <= value.bits.size(); offset += size)
    numbers.push_back(number_at(value, offset));
  return numbers.size() == 1 ? numbers.front() : '(' + joined(numbers, ", ") + ')';
}

Report report_of(const explainer::Result& result) {
  Report report = report_of(static_cast<const replay::Result&>(result));
  report.explained_step = result.step;
  report.account = Teller(result).tell();
  if (result.probes != 0)
    report.facts.push_back({"search", fmt::format("{}, {} held against cpu", counted(result.probes, "probe"),
                                                  counted(result.compared, "result"))});
  if (const auto& reproducer = result.reproducer) {
    report.facts.push_back(
        {"to send",
         reproducer->is_one_instruction
             ? fmt::format("{}: the instruction alone, as PTX and as a trace that fails", reproducer->folder)
             : fmt::format(
                   "{}: the step as a trace that fails; it holds the whole module and the step's data",
                   reproducer->folder)});
  }
  for (const auto* steps : {&result.mismatches, &result.tolerated, &result.unchecked}) {
    const auto step = std::ranges::find(*steps, result.step, &compare::StepResult::step);
    if (step == steps->end()) continue;
    report.blamed.push_back(&*step);
    for (TestCase& test : report.cases) {
      if (test.name == demangle(step->kernel)) append(test.lines, report.account);
    }
  }
  return report;
}

}  // namespace lockstep::report
