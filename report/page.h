#pragma once

#include <functional>
#include <span>

#include "report/folder.h"
#include "report/report.h"

namespace lockstep::report {

/// Writes a static page, with pixels and image files for the earliest differences that have evidence.
/// `progress` is told how many of those are done, and how many there are.
void write_page(Folder& folder, const Report& report, const Context& context,
                const std::function<void(uint64_t, uint64_t)>& progress = {});

/// The part of write_page() that needs the evidence. The folder has no page until finish_page().
void begin_page(Folder& folder, const Report& report, const Context& context,
                const std::function<void(uint64_t, uint64_t)>& progress = {});

/// What a gate makes of a run. It comes before the replay's own verdict.
struct GateVerdict {
  /// Where the findings up to `last_step` were made, in a run that was merged.
  struct Source {
    uint64_t last_step = 0;
    std::string place;
  };

  std::string run;
  std::string outcome;  ///< In words.
  compare::Verdict verdict = compare::Verdict::incomplete;
  bool is_excused = false;  ///< It passes although its replay does not.
  Sentences remarks;
  std::vector<Source> sources;
};

void finish_page(Folder& folder, const std::optional<GateVerdict>& gate = {});

/// A file of report/page/, which the build embeds.
struct PageSource {
  std::string_view name;
  std::string_view text;
};

std::span<const PageSource> page_sources();

}  // namespace lockstep::report
