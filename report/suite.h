#pragma once

// The reports of a gate.

#include "report/folder.h"
#include "report/terminal.h"
#include "tools/gate/result.h"

namespace lockstep::report {

/// Where the page of the run at `position` lies in the report's folder.
std::string run_folder(size_t position);

std::string to_text(const gate::SuiteResult& suite, const Style& style, const Context& context);
/// `state` is the JSON text that `lockstep merge` reads; empty unless this is a shard.
std::string to_json(const gate::SuiteResult& suite, const Context& context, const std::string& state);
/// A test suite for each run.
std::string to_junit(const gate::SuiteResult& suite);
std::string to_markdown(const gate::SuiteResult& suite, const Context& context);
/// Ends the page that begin_page() made of the run's replay.
void finish_run_page(Folder& folder, const gate::RunResult& run);
/// A list of the runs, the worst first, with links to their pages.
void write_index(Folder& folder, const gate::SuiteResult& suite);

}  // namespace lockstep::report
