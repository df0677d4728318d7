#pragma once

// The reports of a gate.

#include "compare/suite_result.h"
#include "report/folder.h"
#include "report/terminal.h"

namespace lockstep::report {

/// Where the page of the run at `position` lies in the report's folder.
std::string run_folder(size_t position);

std::string to_text(const compare::SuiteResult& suite, const Style& style, const Context& context);
/// `state` is what `lockstep merge` reads; empty unless this is a shard.
std::string to_json(const compare::SuiteResult& suite, const Context& context, const std::string& state);
/// A test suite for each run.
std::string to_junit(const compare::SuiteResult& suite);
std::string to_markdown(const compare::SuiteResult& suite, const Context& context);
/// A list of the runs, with links to their pages.
void write_index(Folder& folder, const compare::SuiteResult& suite);

}  // namespace lockstep::report
