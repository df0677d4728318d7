#include "tools/explain/reproducer.h"

#include "replay/replay.h"
#include "tools/extract/extract.h"
#include "trace/output_kind.h"

namespace lockstep::explainer {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view ptx_opening =
    "// From `lockstep explain`: one instruction that gives a wrong result.\n";

OutputKind ptx_kind() {
  return {"a reproducer", [](const fs::path& path) { return file_starts_with(path, ptx_opening); }};
}

OutputKind trace_kind() {
  return {"a reproducer", [](const fs::path& path) {
            return is_isolated(trace::Reader(path).header()) ||
                   trace::output_kind(trace::Maker::extract).recognises(path);
          }};
}

std::string comment(const char* role, const Value& value) {
  std::string digits;
  for (const uint8_t byte : value.bits) digits.insert(0, fmt::format("{:02x}", byte));
  return fmt::format("// {:<9}{} = 0x{}\n", role, value.name.empty() ? "memory" : value.name, digits);
}

}  // namespace

ReproducerFolder::ReproducerFolder(fs::path folder) : folder_(std::move(folder)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) fail("cannot create {}: {}", folder_.string(), error.message());
  ptx_.emplace(folder_ / "reproducer.ptx", ptx_kind());
  trace_.emplace(folder_ / "reproducer.lockstep", trace_kind());
  for (const char* name : {"reproducer.ptx", "reproducer.lockstep"}) {
    if (fs::is_regular_file(fs::symlink_status(folder_ / name))) remove_output(folder_ / name);
  }
}

Reproducer ReproducerFolder::write(const Miscompiled& miscompiled) {
  const Isolated& kernel = miscompiled.kernel;
  std::string text(ptx_opening);
  text += fmt::format(
      "// reproducer.lockstep launches it as one block of {}, with the buffer that holds its inputs.\n//\n",
      kernel.threads == 1 ? "one thread" : "32 threads (these values are one lane's)");
  for (const Value& input : kernel.inputs) text += comment("input", input);
  text +=
      comment("expected", miscompiled.expected) + comment("actual", miscompiled.actual) + '\n' + kernel.ptx;
  write_trace(kernel, *trace_);
  ptx_->write(as_bytes(text));
  return {folder_.string(), true};
}

std::optional<Reproducer> ReproducerFolder::write(const trace::Reader& reader, uint64_t step,
                                                  replay::Options options) {
  if (reader.header().goldens != trace::Goldens::steps) return std::nullopt;
  const TemporaryFolder scratch;
  const fs::path extract = scratch / "step.lockstep";
  tools::extract(reader, {.steps = {step, step}}, extract);
  options.selection = {};
  options.outputs_only = false;
  if (replay::replay(trace::Reader(extract), options).verdict() != compare::Verdict::mismatch)
    return std::nullopt;
  trace_->write(read_file(extract));
  return Reproducer{folder_.string(), false};
}

}  // namespace lockstep::explainer
