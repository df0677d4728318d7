#include "report/portability.h"

#include <fmt/core.h>

#include <map>
#include <tuple>

#include "base/names.h"

namespace lockstep::report {
namespace {

using trace::PtxMatch;
using OwnerKind = trace::Owner::Kind;

/// The kernels of one owner that have the same trouble.
struct Group {
  const trace::KernelSummary* first = nullptr;
  uint64_t kernels = 0;
  uint64_t launches = 0;
};

/// Without parameters or template arguments.
std::string brief_name(const std::string& kernel) {
  std::string name = demangle(kernel);
  for (const std::string_view noise : {"void ", "(anonymous namespace)::"}) {
    for (size_t at = 0; (at = name.find(noise, at)) != std::string::npos;) name.erase(at, noise.size());
  }
  return name.substr(0, name.find_first_of("(<"));
}

std::string whose(const trace::Owner& owner) {
  if (owner.kind == OwnerKind::program) return "of your own code in " + owner.name;
  return owner.kind == OwnerKind::library ? "of the library " + owner.name
                                          : "of code that was loaded at run time";
}

const char* trouble(PtxMatch match) {
  if (match == PtxMatch::none) return "no PTX";
  return match == PtxMatch::differed ? "only another architecture's PTX, which gives other results"
                                     : "only another architecture's PTX, not seen to match";
}

std::string remedy(const trace::KernelSummary& kernel, const std::string& architecture, bool was_verified) {
  if (kernel.ptx_match == PtxMatch::untried && !was_verified) return "Record with --verify, which tries it";
  if (kernel.owner.kind == OwnerKind::program)
    return fmt::format("Build with -arch={} (not -arch=native), or add -lineinfo", architecture);
  if (kernel.owner.kind == OwnerKind::library)
    return fmt::format("It takes a port, or a build of the library with PTX for {}", architecture);
  return "Compile it with -lineinfo, and empty any cache that it came from";
}

}  // namespace

const char* describe_ptx(PtxMatch match) {
  if (match == PtxMatch::untried) return "other, untried";
  if (match == PtxMatch::differed) return "other, differs";
  return match == PtxMatch::none ? "no" : "yes";
}

Sentences describe_portability(const trace::Summary& summary, bool was_verified) {
  uint64_t all = 0;
  uint64_t portable = 0;
  std::map<std::tuple<OwnerKind, std::string, PtxMatch>, Group> groups;
  for (const trace::KernelSummary& kernel : summary.kernels) {
    all += kernel.launches;
    if (kernel.ptx_match == PtxMatch::source || kernel.ptx_match == PtxMatch::matched) {
      portable += kernel.launches;
    } else if (kernel.launches != 0) {
      Group& group = groups[{kernel.owner.kind, kernel.owner.name, kernel.ptx_match}];
      if (group.kernels++ == 0) group.first = &kernel;
      group.launches += kernel.launches;
    }
  }
  if (all == 0) return {};
  Sentences lines{fmt::format("{} of {} ({}%) can leave NVIDIA{}", portable, counted(all, "launch"),
                              portable * 100 / all, groups.empty() ? ": every kernel has PTX" : "")};
  for (const auto& [key, group] : groups) {
    const trace::KernelSummary& kernel = *group.first;
    lines.push_back(fmt::format(
        "  {} {} ({}{}): {}. {}", counted(group.launches, "launch"), whose(kernel.owner),
        brief_name(kernel.name), group.kernels == 1 ? "" : fmt::format(" and {} more", group.kernels - 1),
        trouble(kernel.ptx_match), remedy(kernel, summary.device.architecture, was_verified)));
  }
  return lines;
}

}  // namespace lockstep::report
