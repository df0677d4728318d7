#pragma once

// Reports for programs. schemas/report.schema.json describes a result. Fields are only ever added.

#include <array>

#include "engine/inventory.h"
#include "report/report.h"
#include "trace/check.h"
#include "trace/summary.h"

namespace lockstep::report {

std::string to_json(const compare::FileResult& result, const Context& context);
std::string to_json(const replay::Result& result, const Context& context);
std::string to_json(const tools::DiffResult& result, const Context& context);
std::string to_json(const tools::Bisection& result, const Context& context);
std::string to_json(const explainer::Result& result, const Context& context);

std::string to_json(const trace::Summary& summary);
std::string to_json(const trace::CheckResult& result);
/// As schemas/inventory.schema.json says.
std::string to_json(const std::vector<engine::Inventory>& inventories);

/// How each of those starts, and so does a gate's result and an export's manifest.
inline constexpr std::array<std::string_view, 4> json_openings{
    "{\n  \"schema\": 1,\n  \"verdict\":", "{\n  \"schema\": 1,\n  \"trace\":",
    "{\n  \"schema\": 1,\n  \"health\":", "{\n  \"schema\": 1,\n  \"devices\":"};

}  // namespace lockstep::report
