#include "report/port_check.h"

#include <algorithm>

#include "base/kernels/short_names.h"
#include "base/names.h"
#include "report/json_value.h"

namespace lockstep::report {
namespace {

using tools::CheckedKernel;
using State = CheckedKernel::State;

std::string percent(uint64_t part, uint64_t whole) {
  return fmt::format("{:.1f}%",
                     100.0 * static_cast<double>(part) / static_cast<double>(std::max<uint64_t>(whole, 1)));
}

std::string headline(const tools::PortCheck& check) {
  uint64_t ported = 0;
  uint64_t launches = 0;
  for (const CheckedKernel& kernel : check.kernels) {
    if (kernel.state != State::ported) continue;
    ++ported;
    launches += kernel.launches;
  }
  return fmt::format("{} of {} ported for {}, with {} of the launches", ported,
                     counted(check.kernels.size(), "kernel"), check.target,
                     percent(launches, check.launches));
}

Table::Row row_of(const CheckedKernel& kernel, const ShortNames& names, uint64_t all_launches) {
  Sentences cells{names(kernel.name), std::to_string(kernel.launches),
                  percent(kernel.launches, all_launches)};
  if (const auto& code = kernel.code) {
    const std::string dynamic =
        kernel.dynamic_shared_bytes == 0 ? "" : fmt::format("+{}", kernel.dynamic_shared_bytes);
    append(cells, {std::to_string(code->vector_registers), std::to_string(code->scalar_registers),
                   std::to_string(code->vector_spills + code->scalar_spills),
                   std::to_string(code->shared_bytes) + dynamic});
  } else {
    cells.insert(cells.end(), 4, "-");
  }
  const std::string file = kernel.file.filename().string();
  cells.push_back(
      kernel.state == State::ported ? file : to_string(kernel.state) + (file.empty() ? "" : ": " + file));
  return {cells};
}

Json fields_of(const CheckedKernel& kernel, uint64_t all_launches) {
  Json code;
  if (const auto& port = kernel.code) {
    code = {{"name", port->name},
            {"vector_registers", port->vector_registers},
            {"scalar_registers", port->scalar_registers},
            {"vector_spills", port->vector_spills},
            {"scalar_spills", port->scalar_spills},
            {"scratch_bytes", port->scratch_bytes},
            {"shared_bytes", port->shared_bytes},
            {"dynamic_shared_bytes", kernel.dynamic_shared_bytes},
            {"max_block_threads", port->max_block_threads},
            {"wave_size", port->wave_size}};
  }
  return {{"name", kernel.name},
          {"demangled", demangle(kernel.name)},
          {"launches", kernel.launches},
          {"share", static_cast<double>(kernel.launches) / static_cast<double>(all_launches)},
          {"state", to_string(kernel.state)},
          {"file", or_null(kernel.file.string())},
          {"problem", or_null(kernel.problem)},
          {"code", code}};
}

}  // namespace

std::string to_text(const tools::PortCheck& check, const Style& style) {
  std::vector<std::string> kernels(check.kernels.size());
  std::ranges::transform(check.kernels, kernels.begin(), &CheckedKernel::name);
  const ShortNames names(kernels);
  Sentences details;
  Table table{{"kernel", "launches", "share", "VGPRs", "SGPRs", "spills", "shared bytes", "port"}};
  for (const CheckedKernel& kernel : check.kernels) {
    table.rows.push_back(row_of(kernel, names, check.launches));
    const std::string line =
        kernel.file.empty() ? names(kernel.name) + ": " + kernel.problem : kernel.problem;
    if (!kernel.problem.empty() && std::ranges::count(details, line) == 0) details.push_back(line);
  }
  append(details, check.failures);
  append(details, check.shortfalls);
  append(details, check.notes, "note: ");
  return coloured_verdict(check.verdict(), style) + " " + to_text(headline(check), details, table);
}

std::string to_json(const tools::PortCheck& check) {
  Json kernels = Json::array();
  for (const CheckedKernel& kernel : check.kernels) kernels.push_back(fields_of(kernel, check.launches));
  return document({{"health", "sound"},
                   {"problem", nullptr},
                   {"verdict", to_string(check.verdict())},
                   {"target", check.target},
                   {"launches", check.launches},
                   {"kernels", kernels},
                   {"failures", check.failures},
                   {"shortfalls", check.shortfalls},
                   {"notes", check.notes}});
}

}  // namespace lockstep::report
