#pragma once

// Reports for programs. schemas/report.schema.json describes a result. Fields are only ever added.

#include "engine/inventory.h"
#include "report/report.h"
#include "trace/check.h"
#include "trace/summary.h"

namespace lockstep::report {

std::string to_json(const compare::FileResult& result, const Context& context);
std::string to_json(const replay::Result& result, const Context& context);
std::string to_json(const tools::DiffResult& result, const Context& context);
std::string to_json(const tools::Bisection& result, const Context& context);
/// How each of those starts.
inline constexpr std::string_view json_opening = "{\n  \"schema\": 1,\n  \"verdict\":";

std::string to_json(const trace::Summary& summary);
std::string to_json(const trace::CheckResult& result);
/// As schemas/inventory.schema.json says.
std::string to_json(const std::vector<engine::Inventory>& inventories);

}  // namespace lockstep::report
