#pragma once

#include <functional>
#include <span>

#include "report/folder.h"
#include "report/report.h"

namespace lockstep::report {

/// Writes a static page, with pixels and image files for each difference that has evidence.
/// `progress` is told how many of those are done, and how many there are.
void write_page(Folder& folder, const Report& report, const Context& context,
                const std::function<void(uint64_t, uint64_t)>& progress = {});

/// A file of report/page/, which the build embeds.
struct PageSource {
  std::string_view name;
  std::string_view text;
};

std::span<const PageSource> page_sources();

}  // namespace lockstep::report
