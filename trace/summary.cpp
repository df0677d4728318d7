#include "trace/summary.h"

#include <algorithm>
#include <map>

#include "trace/describe.h"
#include "trace/state.h"

namespace lockstep::trace {
namespace {

void add_marks(std::vector<MarkSummary>& all, const std::string& name, const Step& step) {
  if (!step.varies && !step.needs_zeros) return;
  auto marks = std::ranges::find(all, name, &MarkSummary::name);
  if (marks == all.end()) marks = all.insert(marks, {.name = name});
  if (step.needs_zeros) marks->reading_unwritten.push_back(step.number);
  if (!step.varies) return;
  marks->varying.push_back(step.number);
  marks->worst = {std::max(marks->worst.differing_bytes, step.varies->differing_bytes),
                  std::max(marks->worst.max_abs, step.varies->max_abs)};
}

}  // namespace

Summary summarise(const Reader& reader, const PtxOf& ptx_of) {
  Summary summary{.path = reader.file().path().string(),
                  .file_bytes = reader.file().size(),
                  .version = reader.version(),
                  .header = reader.header(),
                  .device = reader.device(),
                  .ending = reader.ending(),
                  .totals = reader.totals(),
                  .problem = reader.damage()};
  std::map<ModuleId, std::string> ptx;
  std::map<KernelId, size_t> rows;
  try {
    reader.for_each_event([&](const Event& event) {
      if (const auto* loaded = std::get_if<Module>(&event)) {
        if (loaded->image.size <= largest_module) ptx[loaded->id] = ptx_of(reader.read_blob(loaded->image));
      } else if (const auto* unload = std::get_if<UnloadModule>(&event)) {
        ptx.erase(unload->id);
      } else if (const auto* kernel = std::get_if<Kernel>(&event)) {
        rows[kernel->id] = summary.kernels.size();
        const bool has_ptx = ptx[kernel->module].find(kernel->name) != std::string::npos;
        summary.kernels.push_back({kernel->name, kernel->module, 0, has_ptx});
      } else if (const auto* step = std::get_if<Step>(&event)) {
        const auto* launch = std::get_if<Launch>(&step->operation);
        if (launch != nullptr && rows.contains(launch->kernel)) {
          KernelSummary& launched = summary.kernels[rows[launch->kernel]];
          ++launched.launches;
          add_marks(summary.marks, launched.name, *step);
        } else {
          add_marks(summary.marks, operation_name(step->operation), *step);
        }
      }
      return true;
    });
  } catch (const Error& error) {
    summary.problem = error.what();
  }
  return summary;
}

}  // namespace lockstep::trace
