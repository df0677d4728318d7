#include "replay/native/perturber.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/names.h"
#include "engine/engine.h"
#include "replay/native/scrambler.h"
#include "trace/describe.h"

namespace lockstep::replay {
namespace {

using engine::Outcome;
using engine::Overrun;
using enum engine::Conditions::Flag;

/// What may affect a kernel, and is blamed or excused as one.
struct Cause {
  uint32_t flags = 0;
  const char* words = "";
};

constexpr uint32_t junk = junk_shared | junk_local | junk_registers | junk_heap;
constexpr Cause atomics{free_atomics | blocks_backwards | warps_backwards | lanes_backwards | in_step,
                        "another order of atomics or of blocks"};
constexpr std::array causes{
    Cause{junk_shared, "junk in unset shared memory"},
    Cause{junk_local, "junk in unset local memory"},
    Cause{junk_registers, "junk in unset registers"},
    Cause{junk_heap, "junk in memory from malloc"},
    Cause{shared_bounds, "gaps between its variables in shared memory"},
    Cause{late_copies, "asynchronous copies that arrive only when they are awaited"},
    Cause{blocks_backwards, "another order of blocks"},
    Cause{warps_backwards, "another order of warps"},
    Cause{in_step, "warps and blocks that run side by side"},
    Cause{lanes_backwards, "lanes of a warp that do not run in step"},
    Cause{lanes_forwards, "lanes of a warp that do not run in step"},
};
/// `in_step` is alone, since lanes that run apart would put their warp out of step.
constexpr std::array<uint32_t, 4> trials{
    junk | global_bounds | shared_bounds | late_copies | blocks_backwards | warps_backwards | lanes_backwards,
    junk | finite_junk | lanes_forwards, in_step, atomics.flags};

/// The trial after those, for a launch that changes nothing.
constexpr uint32_t scrambled_trial = trials.size() + 1;

/// How many times longer than the usual run a trial may take, on top of the time limit.
constexpr int slowdown = 64;

bool same_results(const Outcome& one, const Outcome& other) {
  return one.fault.empty() && other.fault.empty() && one.changes == other.changes;
}

/// The resources in which two outcomes differ.
std::set<trace::ResourceId> differing(const Outcome& one, const Outcome& other) {
  std::set<trace::ResourceId> ids;
  for (const auto& [side, rest] : {std::pair(&one, &other), std::pair(&other, &one)}) {
    for (const auto& [page, bytes] : side->changes) {
      const auto found = rest->changes.find(page);
      if (found == rest->changes.end() || found->second != bytes) ids.insert(page.resource);
    }
  }
  return ids;
}

/// What went wrong, without the place and without numbers.
std::string kind_of(const std::string& fault) {
  std::string kind;
  bool in_number = false;
  for (const unsigned char letter : fault.substr(std::min(fault.find(": "), fault.size()))) {
    in_number = std::isdigit(letter) != 0 || (in_number && std::isalnum(letter) != 0);
    if (!in_number) kind += static_cast<char>(letter);
  }
  return kind;
}

/// One kernel's attempts at one launch.
class Attempts {
 public:
  Attempts(engine::Perturbable& engine, const std::function<void()>& work) : engine_(engine), work_(work) {
    const auto start = std::chrono::steady_clock::now();
    usual_ = engine.attempt({hashes_atomics}, work);
    extra_time_ =
        std::chrono::ceil<std::chrono::milliseconds>((std::chrono::steady_clock::now() - start) * slowdown);
  }

  const Outcome& usual() const { return usual_; }
  std::chrono::milliseconds extra_time() const { return extra_time_; }
  Outcome under(uint32_t flags) const {
    return engine_.attempt({flags | hashes_atomics, extra_time_}, work_);
  }

 private:
  engine::Perturbable& engine_;
  const std::function<void()>& work_;
  Outcome usual_;
  std::chrono::milliseconds extra_time_{};
};

/// The trials of one launch.
class LaunchTrials {
 public:
  LaunchTrials(engine::Perturbable& engine, const trace::State& state, const Perturber::Launch& launch)
      : engine_(engine), state_(state), launch_(launch), native_(engine, launch.native) {
    launch.finished();
  }

  Sensitivity run(uint32_t kept) {
    const Outcome& usual = native_.usual();
    if (!usual.fault.empty()) {
      if (recorded() != nullptr && kind_of(recorded()->usual().fault) == kind_of(usual.fault))
        fail<Unsupported>("the recorded kernel faults on this engine as its port does: {}",
                          recorded()->usual().fault);
      blame(usual.fault);
    }
    std::optional<Outcome> replacement;
    for (uint32_t number = 1; number <= trials.size(); ++number) {
      const uint32_t flags = trials[number - 1] & (launch_.recorded ? UINT32_MAX : ~global_bounds);
      if (flags == atomics.flags && !(usual.used_atomics && launch_.recorded)) continue;
      std::optional<Outcome> other = try_trial(flags);
      if (other) found_.trials.insert(number);
      if (number == kept) replacement = std::move(other);
    }
    if (std::optional<Outcome> other = try_scrambled()) {
      found_.trials.insert(scrambled_trial);
      if (kept == scrambled_trial) replacement = std::move(other);
    }
    engine_.adopt(replacement ? *replacement : usual);
    return found_;
  }

 private:
  /// Null if the engine cannot run the recorded kernel.
  const Attempts* recorded() {
    if (launch_.recorded && !recorded_ && no_recorded_.empty()) {
      try {
        recorded_.emplace(engine_, launch_.recorded);
      } catch (const Unsupported& refusal) {
        no_recorded_ = refusal.what();
      }
    }
    return recorded_ ? &*recorded_ : nullptr;
  }

  Outcome attempt(const Attempts& kernel, uint32_t flags) const {
    launch_.finished();  // A sign of life for the supervisor.
    return kernel.under(flags);
  }

  [[noreturn]] void blame(const std::string& fault) const {
    launch_.starting();
    throw engine::Fault(fault);
  }

  /// Returns the trial's outcome if it is not the usual one, and the native kernel alone is the cause.
  std::optional<Outcome> try_trial(uint32_t flags) {
    Outcome outcome = attempt(native_, flags);
    const bool is_usual = same_results(outcome, native_.usual());
    // Where a trial goes astray, its overruns are not those of the usual run.
    if ((flags & global_bounds) != 0)
      check_overruns(is_usual ? outcome.overruns : attempt(native_, global_bounds).overruns);
    if (is_usual) return std::nullopt;
    if (flags == atomics.flags)
      return is_blamed(atomics, outcome) ? std::optional(std::move(outcome)) : std::nullopt;

    uint32_t excused = 0;
    bool is_explained = false;
    for (const Cause& cause : causes) {
      if ((flags & cause.flags) == 0) continue;
      const Cause alone{cause.flags | (flags & finite_junk), cause.words};
      const Outcome single = attempt(native_, alone.flags);
      if (same_results(single, native_.usual())) continue;
      if (is_blamed(alone, single)) {
        is_explained = true;
      } else {
        excused |= cause.flags;
      }
    }
    if (excused != 0) {
      flags &= ~excused;
      outcome = attempt(native_, flags);
      if (same_results(outcome, native_.usual())) return std::nullopt;
    }
    // A fault has to be explained by itself.
    if ((!is_explained || !outcome.fault.empty()) &&
        !is_blamed({flags, "junk in unset memory and another order of threads"}, outcome))
      return std::nullopt;
    return outcome;
  }

  /// Returns an outcome if neither kernel changes anything, but only the recorded one stores the results.
  std::optional<Outcome> try_scrambled() {
    const auto is_own = [](const auto& change) { return change.first.resource == 0; };
    if (!std::ranges::all_of(native_.usual().changes, is_own) || recorded() == nullptr) return std::nullopt;
    // A kernel with atomics might wait for ever at a scrambled lock.
    const Outcome& own = recorded()->usual();
    if (!own.fault.empty() || !own.changes.empty() || own.used_atomics) return std::nullopt;

    const auto extra_time = std::max(native_.extra_time(), recorded()->extra_time());
    Scrambler scrambler(engine_, {hashes_atomics, extra_time}, [&] {
      launch_.finished();
      launch_.recorded();
    });
    const Outcome reach = attempt(*recorded(), global_bounds);
    for (const trace::ResourceId id : reach.pointed_to) {
      if (resource(id) != nullptr && resource(id)->kind == trace::ResourceKind::buffer && !is_mapped(id))
        scrambler.search(id, resource(id)->size);
    }
    if (!scrambler.has_found_any()) return std::nullopt;
    launch_.finished();
    Outcome outcome = scrambler.attempt(launch_.native);
    if (outcome.fault.empty() && std::ranges::all_of(outcome.changes, is_own)) return std::nullopt;
    accuse("junk in outputs that held the results already", outcome);
    return outcome;
  }

  /// For an `outcome` that is not the usual one. Throws if it is a fault, and the native kernel's own.
  bool is_blamed(const Cause& cause, const Outcome& outcome) {
    // The engine cannot always keep atomics in order.
    const Outcome& usual = native_.usual();
    const bool reordered_atomics =
        outcome.atomics == usual.atomics && outcome.atomic_order != usual.atomic_order;
    if (reordered_atomics && cause.flags != atomics.flags &&
        (!launch_.recorded || affects_recorded(atomics.flags, outcome)))
      return false;
    if (affects_recorded(cause.flags, outcome)) {
      found_.notes.insert(
          fmt::format("the result of the recorded kernel {} changes with {}, so its port's may too",
                      demangle(launch_.name), cause.words));
      return false;
    }
    accuse(cause.words, outcome);
    return true;
  }

  void accuse(const char* cause, const Outcome& outcome) {
    if (!outcome.fault.empty()) blame(fmt::format("{}, with {}", outcome.fault, cause));
    if (found_.cause.empty()) found_.cause = fmt::format("its result changes with {}", cause);
    found_.notes.insert(
        fmt::format("the result of the native kernel {} changes with {}", demangle(launch_.name), cause));
  }

  /// Whether the conditions make the recorded kernel fault, or change each resource that they change for the
  /// native one.
  bool affects_recorded(uint32_t flags, const Outcome& outcome) {
    if (recorded() == nullptr || !recorded()->usual().fault.empty()) return false;
    const Outcome own = attempt(*recorded(), flags);
    if (!own.fault.empty() || !outcome.fault.empty()) return !own.fault.empty();
    std::set<trace::ResourceId> allowed = differing(own, recorded()->usual());
    if (!allowed.empty()) allowed.insert(0);  // The port's own variables.
    return std::ranges::includes(allowed, differing(outcome, native_.usual()));
  }

  const trace::Resource* resource(trace::ResourceId id) const {
    const auto found = state_.resources().find(id);
    return found == state_.resources().end() ? nullptr : &found->second.resource;
  }

  std::string name_of(trace::ResourceId id) const {
    return resource(id) != nullptr ? describe(*resource(id)) : "a variable";
  }

  /// A program maps memory side by side in order to use it as one.
  bool is_mapped(trace::ResourceId id) const {
    return resource(id) != nullptr && resource(id)->allocation != 0;
  }

  void check_overruns(const std::vector<Overrun>& overruns) {
    std::optional<Outcome> own;
    for (const Overrun& overrun : overruns) {
      if (is_mapped(overrun.from) && is_mapped(overrun.into)) continue;
      const char* access = overrun.writes ? "store" : "load";
      const std::string fault =
          fmt::format("{}: a {} through a pointer to {} is out of bounds, and lands at byte {} of {}",
                      overrun.place, access, name_of(overrun.from), overrun.first, name_of(overrun.into));
      if (recorded() == nullptr) {
        found_.doubt = fmt::format(
            "{}; the recorded kernel may do that too, but cannot be run ({}); --no-perturb allows it", fault,
            no_recorded_);
        return;
      }
      if (!own) own = attempt(*recorded(), global_bounds);
      if (overrun.from_its_end && own->pointed_to.contains(overrun.into) &&
          !own->pointed_to.contains(overrun.from))
        continue;
      if (std::ranges::none_of(own->overruns, [&](const Overrun& other) { return covers(other, overrun); }))
        blame(fault);
      found_.notes.insert(
          fmt::format("the recorded kernel {} {}s beyond an allocation, in another, so its port may too",
                      demangle(launch_.name), access));
    }
  }

  /// A port may use wider accesses than the recorded kernel.
  static bool covers(const Overrun& outer, const Overrun& inner) {
    constexpr uint64_t widest = 16;
    return outer.from == inner.from && outer.into == inner.into && outer.writes == inner.writes &&
           outer.first / widest <= inner.first / widest && inner.last / widest <= outer.last / widest;
  }

  engine::Perturbable& engine_;
  const trace::State& state_;
  const Perturber::Launch& launch_;
  Attempts native_;
  std::optional<Attempts> recorded_;
  std::string no_recorded_;  ///< Why the engine cannot run it.
  Sensitivity found_;
};

}  // namespace

void Sensitivity::add(Sensitivity more) {
  trials.merge(more.trials);
  notes.merge(more.notes);
  if (cause.empty()) cause = std::move(more.cause);
  if (doubt.empty()) doubt = std::move(more.doubt);
}

Sensitivity Perturber::run(const Launch& launch) const {
  return LaunchTrials(engine_, state_, launch).run(kept_);
}

}  // namespace lockstep::replay
