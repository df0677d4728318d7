#pragma once

// What the writers of JSON share. nlohmann is slow to compile, so few files should include this.

#include <cmath>
#include <nlohmann/json.hpp>

#include "report/report.h"

namespace lockstep::report {

using Json = nlohmann::ordered_json;

inline std::string document(const Json& fields) {
  Json all = {{"schema", 1}};
  all.update(fields);
  // Names from a trace need not be UTF-8.
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

inline Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

inline Json or_null(const std::optional<trace::Plane>& plane) {
  if (!plane) return {};
  return {{"offset", plane->offset},
          {"row_bytes", plane->row_bytes == 0 ? Json() : Json(plane->row_bytes)},
          {"rows", plane->rows},
          {"pitch", plane->pitch}};
}

/// JSON has no such numbers. These strings are what Python's float() and JavaScript's Number() read.
inline Json number(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
}

Json result_fields(const replay::Result& result, const Context& context);

}  // namespace lockstep::report
