#include "trace/summary.h"

#include <array>
#include <map>
#include <set>

#include "base/limits.h"
#include "trace/module_ptx.h"
#include "trace/seek.h"
#include "trace/state.h"

namespace lockstep::trace {
namespace {

std::set<std::string_view> entries_in(std::string_view ptx) {
  constexpr std::string_view entry = ".entry";
  std::set<std::string_view> names;
  for (size_t at = ptx.find(entry); at != std::string_view::npos; at = ptx.find(entry, at)) {
    const size_t start = std::min(ptx.find_first_not_of(" \t\r\n", at + entry.size()), ptx.size());
    at = std::min(ptx.find_first_of(" \t\r\n({;/.", start), ptx.size());
    names.insert(ptx.substr(start, at - start));
  }
  return names;
}

PtxMatch match_of(const module::Ptx& ptx, PtxTrial trial) {
  if (ptx.is_source) return PtxMatch::source;
  if (trial == PtxTrial::untried) return PtxMatch::untried;
  return trial == PtxTrial::matched ? PtxMatch::matched : PtxMatch::differed;
}

/// A program may load one image many times, which is read once.
void find_ptx(const Reader& reader, const Census& census, const std::function<void()>& before_module,
              std::vector<KernelSummary>& kernels) {
  struct Use {
    const Blob* image = nullptr;
    std::vector<size_t> rows;
  };
  std::map<std::pair<uint64_t, std::vector<Hash>>, Use> uses;
  std::vector<Use*> by_load;
  for (const Module& loaded : census.modules) {
    by_load.push_back(&uses[{loaded.image.size, loaded.image.pages}]);
    by_load.back()->image = &loaded.image;
  }
  for (size_t row = 0; row < kernels.size(); ++row) {
    const uint32_t load = census.kernels[row].load;
    if (load == 0) continue;
    by_load[load - 1]->rows.push_back(row);
    kernels[row].owner = census.modules[load - 1].owner;
  }
  // Pages of zeros, and repeated ones, take no room in the file.
  const uint64_t most_bytes = limits::repeated_bytes + limits::best_zstd_ratio * reader.file().size();
  uint64_t bytes = 0;
  for (const auto& [key, use] : uses) {
    if (use.rows.empty() || use.image->size > limits::module_bytes) continue;
    bytes += use.image->size;
    if (bytes > most_bytes)
      fail("its modules claim over {} MiB, too much for a file of its size", most_bytes >> 20);
    if (before_module) before_module();
    const std::optional<module::Ptx> ptx = ptx_of(reader.read_blob(*use.image), reader.device());
    if (!ptx) continue;
    const std::set<std::string_view> entries = entries_in(ptx->text);
    for (const size_t row : use.rows) {
      if (!entries.contains(kernels[row].name)) continue;
      kernels[row].ptx_match = match_of(*ptx, census.kernels[row].kernel.ptx_trial);
      kernels[row].has_ptx = kernels[row].ptx_match != PtxMatch::differed;
    }
  }
}

}  // namespace

const char* to_string(PtxMatch match) {
  return std::array{"none", "source", "matched", "untried", "differed"}.at(static_cast<size_t>(match));
}

Summary summarise(const Reader& reader, const std::function<void()>& before_module) {
  Summary summary{.path = reader.file().path().string(),
                  .file_bytes = reader.file().size(),
                  .version = reader.version(),
                  .header = reader.header(),
                  .device = reader.device(),
                  .ending = reader.ending(),
                  .totals = reader.totals(),
                  .problem = reader.damage()};
  const auto as_far_as_it_goes = [&](const auto& read) {
    try {
      read();
    } catch (const Error& error) {
      summary.problem = error.what();
    }
  };
  const Checkpoint last = last_checkpoint(reader);
  CensusTaker taker(last.census);
  as_far_as_it_goes([&] {
    for_each_event_after(reader, last, [&](const Event& event) {
      taker.take(event);
      return true;
    });
  });
  const Census& census = taker.census();
  summary.marks = census.marks;
  for (const KernelCount& row : census.kernels)
    summary.kernels.push_back({row.kernel.name, row.kernel.module, row.launches});
  as_far_as_it_goes([&] { find_ptx(reader, census, before_module, summary.kernels); });
  return summary;
}

}  // namespace lockstep::trace
