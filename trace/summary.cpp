#include "trace/summary.h"

#include <map>
#include <set>

#include "base/limits.h"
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

/// A program may load one image many times, which is read once.
void find_ptx(const Reader& reader, const Census& census, const PtxOf& ptx_of,
              std::vector<KernelSummary>& kernels) {
  struct Use {
    const Blob* image = nullptr;
    std::vector<KernelSummary*> kernels;
  };
  std::map<std::pair<uint64_t, std::vector<Hash>>, Use> uses;
  std::vector<Use*> by_load;
  for (const Module& loaded : census.modules) {
    by_load.push_back(&uses[{loaded.image.size, loaded.image.pages}]);
    by_load.back()->image = &loaded.image;
  }
  for (size_t row = 0; row < kernels.size(); ++row) {
    if (const uint32_t load = census.kernels[row].load; load != 0)
      by_load[load - 1]->kernels.push_back(&kernels[row]);
  }
  // Pages of zeros, and repeated ones, take no room in the file.
  const uint64_t most_bytes = limits::repeated_bytes + limits::best_zstd_ratio * reader.file().size();
  uint64_t bytes = 0;
  for (const auto& [key, use] : uses) {
    if (use.kernels.empty() || use.image->size > limits::module_bytes) continue;
    bytes += use.image->size;
    if (bytes > most_bytes)
      fail("its modules claim over {} MiB, too much for a file of its size", most_bytes >> 20);
    const std::string ptx = ptx_of(reader.read_blob(*use.image));
    const std::set<std::string_view> entries = entries_in(ptx);
    for (KernelSummary* kernel : use.kernels) kernel->has_ptx = entries.contains(kernel->name);
  }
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
  as_far_as_it_goes([&] { find_ptx(reader, census, ptx_of, summary.kernels); });
  return summary;
}

}  // namespace lockstep::trace
