#include "tools/explain/explain.h"

#include "engine/table.h"
#include "tools/explain/engines/engine_search.h"
#include "tools/explain/engines/probe.h"
#include "tools/explain/place.h"
#include "tools/explain/ports/port_search.h"
#include "tools/explain/reproducer.h"

namespace lockstep::explainer {
namespace {

using compare::StepResult;
using enum engine::Conditions::Flag;

/// The causes behind a port's trials, each alone.
constexpr std::array<uint32_t, 16> trials{
    junk_shared,
    junk_local,
    junk_registers,
    junk_heap,
    warps_backwards,
    in_step,
    lanes_backwards,
    lanes_forwards,
    late_copies,
    blocks_backwards,
    shared_bounds,
    junk_shared | finite_junk,
    junk_local | finite_junk,
    junk_registers | finite_junk,
    free_atomics | blocks_backwards | warps_backwards | lanes_backwards | in_step,
    global_bounds};

/// The first mismatch, or what became of the step that is asked about. Null if that matched.
const StepResult* find_finding(const replay::Result& result, uint64_t step) {
  if (step == 0) return result.mismatches.empty() ? nullptr : &result.mismatches.front();
  for (const auto* steps : {&result.mismatches, &result.tolerated, &result.unchecked}) {
    if (const auto found = std::ranges::find(*steps, step, &StepResult::step); found != steps->end())
      return &*found;
  }
  return nullptr;
}

/// Gives a port's kernel and its phases the recorded name, by which probes know it. Lines stay where they
/// are.
replay::Replacement renamed(replay::Replacement port, const std::string& own, const std::string& recorded) {
  if (own == recorded) return port;
  constexpr std::string_view entry = ".entry";
  std::string text(as_text(port.image));
  for (size_t at = text.find(entry); at != std::string::npos; at = text.find(entry, at)) {
    at = std::min(text.find_first_not_of(" \t\n", at + entry.size()), text.size());
    if (text.compare(at, own.size(), own) == 0) text.replace(at, own.size(), recorded);
  }
  port.image.assign(text.begin(), text.end());
  return port;
}

/// A port's trials take several times as long as its usual run, and are of no use if that is wrong already.
replay::Result replay_for(const Question& question, const trace::Reader& reader,
                          const replay::Options& options, const replay::Observer& observer) {
  if (question.step != 0 && options.perturb && !options.native.empty() &&
      engine::traits(options.engine).perturbs) {
    replay::Options usual = options;
    usual.perturb = false;
    replay::Result result = replay::replay(reader, usual, observer);
    const StepResult* finding = find_finding(result, question.step);
    if (finding != nullptr && finding->is_mismatch()) return result;
  }
  return replay::replay(reader, options, observer);
}

/// Decides what is held against what, for one step.
class Investigation {
 public:
  Investigation(const trace::Reader& reader, const replay::Options& options, const StepResult* finding,
                Result& result)
      : options_(options),
        finding_(finding),
        result_(result),
        setup_{
            result.step,    options.engine,    options.library, options.relocate, options.allow_gfx_override,
            options.poison, options.time_limit},
        stage_(reader, setup_.on_cpu()) {}

  std::optional<Miscompiled> run(const Question& question) {
    if (!has_faulted()) result_.place = choose_place(stage_, question, finding_, options_.policy);
    if (!has_faulted() && !result_.place) {
      note(compare::plain("no value of step {} differs; --at or --byte names one to explain", result_.step));
      return std::nullopt;
    }
    find_port();
    survey_recorded();
    if (port_)
      port_run_ = Subject{&port_tracer_.emplace(stage_, &*port_, result_.place), port_tracer_->survey()};
    if (!recorded_run_ && !port_run_) return std::nullopt;
    const bool is_on_cpu = engine::traits(options_.engine).interprets;
    if (result_.place) take_values(!is_on_cpu && !is_foreign_);

    const Subject& subject = port_run_ ? *port_run_ : *recorded_run_;
    if (!is_reference_sound()) {
      note(compare::plain("the cpu engine itself misses the golden here, so nothing is blamed"));
      tell_alone(result_.place && !subject.survey.fault.empty() ? *recorded_run_ : subject, result_);
    } else if (is_foreign_) {
      note(compare::plain(
          "what ran in the kernel's place is no PTX, so this tells only of the recorded kernel"));
      tell_alone(subject, result_);
    } else if (port_run_ && explains_port()) {
      if (!result_.writer && !result_.fault && !result_.divergence) note_inherited();
    } else if (!is_on_cpu && can_probe_) {
      return explain_engine(subject);
    } else {
      tell_alone(subject, result_);
      note_inherited();
    }
    return std::nullopt;
  }

 private:
  bool has_faulted() const { return finding_ != nullptr && finding_->status == compare::Status::faulted; }
  bool is_right() const { return result_.actual && result_.actual->bits == expected_.bits; }
  void note(compare::Sentence sentence) { result_.notes.emplace_back(std::move(sentence)); }

  void find_port() {
    std::optional<TemporaryFolder> for_shim;
    const replay::NativeFolder natives =
        read_native_folder(stage_.reader(), options_, make_plan(stage_.reader(), options_), for_shim);
    const replay::Replacement* replacement = natives.find(stage_.kernel());
    if (replacement != nullptr && is_ptx(replacement->image))
      port_ = renamed(*replacement, natives.name_in_file(stage_.kernel()), stage_.kernel().name);
    is_foreign_ = !port_ && (replacement != nullptr || (finding_ != nullptr && finding_->native));
  }

  void survey_recorded() {
    try {
      recorded_run_ =
          Subject{&recorded_tracer_.emplace(stage_, nullptr, result_.place), recorded_tracer_->survey()};
    } catch (const Unsupported& refusal) {
      note(compare::plain("the cpu engine cannot run the recorded kernel: ") + refusal.what());
    }
  }

  /// The launch as it is, which every probe must resemble.
  std::optional<Sample> ask_engine() try {
    ++result_.probes;
    ProbeResult probed = run_probe(stage_.reader(), {.setup = setup_, .code = port_, .place = result_.place});
    if (probed.faulted) fail<Unsupported>("the launch faults there");
    return std::move(probed.sample);
  } catch (const Unsupported& refusal) {
    note(compare::plain("the {} engine cannot be probed, so this tells only of the run on cpu: ",
                        options_.engine) +
         refusal.what());
    can_probe_ = false;
    return std::nullopt;
  }

  /// Narrows the place to one value, and finds what each side has there.
  void take_values(bool asks_engine) {
    Place& place = *result_.place;
    const std::optional<Sample> golden = stage_.golden(place);
    std::optional<Sample> expected = recorded_run_ ? recorded_run_->survey.sample : std::nullopt;
    if (!expected) expected = golden;
    std::optional<Sample> actual =
        is_foreign_ ? std::nullopt : (port_run_ ? port_run_ : recorded_run_)->survey.sample;
    if (asks_engine) actual = ask_engine();
    if (!expected) fail<Unsupported>("the trace keeps only a hash of the golden");
    place = narrow(place, golden.value_or(*expected), actual.value_or(*expected));
    expected_ = expected->at(place);
    result_.golden = golden ? golden->at(place) : expected_;
    if (finding_ != nullptr) reported_ = reported_value(*finding_, place);
    result_.actual = actual ? actual->at(place) : reported_;
  }

  /// A byte that the recorded kernel leaves alone may hold poison in place of its golden.
  bool is_reference_sound() {
    if (!recorded_run_) return true;
    const Survey& survey = recorded_run_->survey;
    if (!survey.fault.empty()) return false;
    if (!result_.place) return true;
    const Place& place = *result_.place;
    if (!stage_.golden(place)) {
      const uint64_t start = round_down(place.offset, trace::page_size);
      const uint64_t size =
          std::min(trace::page_size, stage_.state().live(place.resource).resource.size - start);
      const std::optional<Place> page =
          Place{.resource = place.resource, .offset = start, .size = static_cast<uint32_t>(size)};
      return trace::hash_page(Tracer(stage_, nullptr, page).survey().sample.value().bytes) ==
             stage_.golden_hash(place);
    }
    for (uint32_t nth = 0; nth < place.size; ++nth) {
      const bool is_poison = expected_.bits[nth] == replay::poison_byte && result_.golden->bits[nth] == 0 &&
                             !survey.writers.contains(place.offset + nth);
      if (expected_.bits[nth] != result_.golden->bits[nth] && !is_poison) return false;
    }
    return true;
  }

  /// Whether a run on cpu shows what is to be explained: the fault, or at least half of the value's error.
  bool shows_it(const Survey& survey, const std::optional<Value>& seen) const {
    if (!result_.place) return survey.faulted.has_value();
    if (!survey.sample) return false;
    const double error = distance(survey.sample->at(*result_.place), expected_);
    return error != 0 && (!seen || error >= distance(*seen, expected_) / 2);
  }

  /// Returns false if the port is not wrong on cpu.
  bool explains_port() {
    const bool is_on_cpu = engine::traits(options_.engine).interprets;
    const Subject* recorded = recorded_run_ ? &*recorded_run_ : nullptr;
    const Survey& usual = port_run_->survey;
    if (result_.place && !usual.fault.empty()) {
      note(compare::plain("on the cpu engine the port faults: ") + usual.fault);
      result_.place.reset();
    }
    const bool is_mismatch = finding_ != nullptr && finding_->is_mismatch();
    const bool leaves_it_out = is_mismatch && result_.place && recorded != nullptr &&
                               recorded->survey.writer_of(*result_.place) && !usual.writer_of(*result_.place);
    const bool may_be_a_trial = is_on_cpu && is_mismatch && !finding_->reason.empty();
    const bool is_shown = shows_it(usual, is_on_cpu ? reported_ : result_.actual);
    for (size_t nth = 0; may_be_a_trial && !is_shown && !leaves_it_out && nth < trials.size(); ++nth) {
      const Subject trial{&*port_tracer_, port_tracer_->survey(trials[nth]), trials[nth]};
      const bool is_usual = result_.place && trial.survey.sample &&
                            trial.survey.sample->at(*result_.place).bits == result_.actual->bits;
      if (is_usual || !shows_it(trial.survey, std::nullopt)) continue;
      if (result_.place) result_.actual = trial.survey.sample->at(*result_.place);
      search_port(trial, recorded, &*port_run_, result_);
      return true;
    }
    if (!is_shown && !leaves_it_out && !(is_on_cpu && shows_it(usual, std::nullopt))) return false;
    search_port(*port_run_, recorded, nullptr, result_);
    return true;
  }

  std::optional<Miscompiled> explain_engine(const Subject& subject) {
    // A port that differs a little on cpu is what the engine is held against.
    if (result_.place) expected_ = subject.survey.sample.value().at(*result_.place);
    tell_alone(subject, result_);
    std::optional<Miscompiled> miscompiled = search_engine(subject, setup_, expected_, result_);
    if (is_right()) {
      note_inherited();
    } else if (!result_.divergence && !result_.span) {
      note(compare::plain("no probe showed an instruction that accounts for it"));
    }
    return miscompiled;
  }

  void note_inherited() {
    if (result_.place && !result_.writer)
      return note(compare::plain("step {} does not write this value", result_.step));
    const bool was_wrong =
        has_faulted() || (reported_ && is_right() && reported_->bits != result_.golden->bits);
    if (was_wrong && !result_.fault)
      note(
          compare::plain("alone and on golden inputs the step does not show it; `lockstep bisect` finds an "
                         "earlier cause, and --repeat what varies"));
  }

  const replay::Options& options_;
  const StepResult* finding_;
  Result& result_;
  Stage::Setup setup_;
  Stage stage_;

  std::optional<replay::Replacement> port_;
  bool is_foreign_ = false;  ///< Something other than PTX replaces the kernel.
  bool can_probe_ = true;
  std::optional<Tracer> recorded_tracer_;
  std::optional<Tracer> port_tracer_;
  std::optional<Subject> recorded_run_;
  std::optional<Subject> port_run_;
  Value expected_;                 ///< On cpu, from the recorded kernel; or else the golden.
  std::optional<Value> reported_;  ///< As the replay saw it.
};

}  // namespace

Result explain(const trace::Reader& reader, const replay::Options& options, const Question& question,
               const replay::Observer& observer) {
  std::optional<ReproducerFolder> folder;
  if (!question.reproducer.empty()) folder.emplace(question.reproducer);
  Result result{replay_for(question, reader, options, observer)};
  const StepResult* finding = find_finding(result, question.step);
  if (!result.engine_problem.empty()) return result;
  if (finding == nullptr && question.step == 0) {
    result.notes.emplace_back(
        "there is no mismatch to explain; --step with --at or --byte explains any value");
    return result;
  }

  result.step = finding != nullptr ? finding->step : question.step;
  std::optional<Miscompiled> miscompiled;
  try {
    if (result.goldens == trace::Goldens::readbacks)
      fail<Unsupported>("the trace has no goldens for launches; record with --goldens steps");
    miscompiled = Investigation(reader, options, finding, result).run(question);
  } catch (const Unsupported& error) {
    result.notes.push_back(
        compare::plain("step {} cannot be explained{}: ", result.step, result.writer ? " further" : "") +
        error.what());
  } catch (const engine::Fault& fault) {
    result.notes.push_back(
        compare::plain("step {} cannot be explained, since one before it faults on cpu: ", result.step) +
        fault.what());
  }
  if (!folder) return result;
  result.reproducer = miscompiled ? folder->write(*miscompiled) : folder->write(reader, result.step, options);
  if (!result.reproducer)
    result.notes.push_back(compare::plain(
        "no reproducer was written: step {} does not fail as a trace of its own", result.step));
  return result;
}

}  // namespace lockstep::explainer
