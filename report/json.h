#pragma once

// Reports for programs. schemas/report.schema.json describes a result. Fields are only ever added.

#include "compare/result.h"
#include "engine/inventory.h"
#include "report/context.h"
#include "trace/check.h"
#include "trace/summary.h"

namespace lockstep::report {

std::string to_json(const compare::Result& result, const Context& context = {});
/// How that starts.
inline constexpr std::string_view json_opening = "{\n  \"schema\": 1,\n  \"verdict\":";

std::string to_json(const trace::Summary& summary);
std::string to_json(const trace::CheckResult& result);
/// As schemas/inventory.schema.json says.
std::string to_json(const std::vector<engine::Inventory>& inventories);

}  // namespace lockstep::report
