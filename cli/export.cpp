#include "tools/d4r/export.h"
#include "base/names.h"
#include "cli/commands.h"
#include "replay/origin_note.h"
#include "report/json_value.h"
#include "tools/export/export.h"
#include "trace/describe.h"

namespace lockstep::cli {
namespace {

struct ExportArguments {
  std::string trace;
  Range steps;
  std::string format;
  tools::ExportOptions options;
  std::string policy;
};

using report::Json;

Json to_json(const trace::Dim3& size) {
  return {size.x, size.y, size.z};
}

Json to_json(const tools::ExportedFile& file) {
  Json json{{"file", file.name},
            {"role", file.golden ? "golden" : "input"},
            {"source", file.source},
            {"resource", file.resource == 0 ? Json() : Json(file.resource)},
            {"parameters", Json::array()},
            {"offset", file.offset},
            {"bytes", file.bytes},
            {"layout", nullptr},
            {"format", to_string(file.format)},
            {"stored_as", to_string(file.stored_as)},
            {"loss", report::or_null(file.loss)}};
  for (const compare::ParameterPointer& pointer : file.parameters) {
    json["parameters"].push_back(
        {{"index", pointer.index}, {"offset", pointer.offset}, {"target", pointer.target}});
  }
  if (const std::optional<image::Layout>& layout = file.layout) {
    json["layout"] = {{"element", to_string(layout->element)},
                      {"channels", layout->channels},
                      {"width", layout->width},
                      {"height", layout->height},
                      {"depth", layout->depth}};
  }
  return json;
}

std::string manifest(const trace::Reader& reader, const tools::Export& result) {
  Json json{{"trace", reader.file().path().string()},
            {"recorded_on", reader.device().name},
            {"step", result.step.number},
            {"frame", result.step.frame},
            {"operation", trace::operation_name(result.step.operation)},
            {"launch", nullptr},
            {"files", Json::array()},
            {"missing", result.missing},
            {"notes", result.notes}};
  if (const auto* launch = std::get_if<trace::Launch>(&result.step.operation);
      launch != nullptr && result.kernel) {
    json["launch"] = {{"kernel", result.kernel->name},
                      {"grid", to_json(launch->grid)},
                      {"block", to_json(launch->block)},
                      {"shared_bytes", launch->shared_bytes},
                      {"parameters", Json::array()}};
    for (const trace::Parameter& parameter : result.kernel->parameters) {
      json["launch"]["parameters"].push_back({{"offset", parameter.offset}, {"size", parameter.size}});
    }
  }
  for (const tools::ExportedFile& file : result.files) json["files"].push_back(to_json(file));
  return report::document(json);
}

void print_line(const std::string& text) {
  print(stdout, printable(text) + '\n');
}

int export_dumps(const ExportArguments& arguments) {
  if (!arguments.policy.empty()) fail("--format d4r writes bytes as they are, and takes no --policy");
  const trace::Reader reader(arguments.trace);
  const std::filesystem::path& folder = arguments.options.folder;
  int code = exit_pass;
  for (const tools::d4r::ExportedDump& dump : tools::d4r::export_dumps(reader, arguments.steps, folder)) {
    print_line((folder / dump.name).string());
    for (const std::string& missing : dump.missing) {
      say(fmt::format("{} has no gpu-output, for it cannot hold {}", dump.name, missing));
      code = exit_incomplete;
    }
  }
  if (const auto note = replay::origin_note(reader.device())) print_line("note: " + *note);
  return code;
}

int export_step(const ExportArguments& arguments) {
  if (arguments.format == "d4r") return export_dumps(arguments);
  const Range& steps = arguments.steps;
  if (steps.first != steps.last) fail("--step takes one step, and {} is a range", to_string(steps));
  tools::ExportOptions options = arguments.options;
  options.step = steps.first;
  using enum image::FileFormat;
  for (const image::FileFormat format : {exr, png, npy, raw}) {
    if (arguments.format == to_string(format)) options.format = format;
  }
  if (!arguments.policy.empty()) options.policy = compare::load_policy(arguments.policy);
  const trace::Reader reader(arguments.trace);
  const tools::Export result = tools::export_step(reader, options);
  const std::string manifest_name =
      tools::write_export_file(options, tools::export_manifest, as_bytes(manifest(reader, result)));

  const trace::Step& step = result.step;
  print_line(
      fmt::format("Step {} (frame {}), {}, in {}:", step.number, step.frame,
                  result.kernel ? ShortNames()(result.kernel->name) : trace::operation_name(step.operation),
                  options.folder.string()));
  size_t width = 0;
  for (const tools::ExportedFile& file : result.files) width = std::max(width, file.name.size());
  for (const tools::ExportedFile& file : result.files) {
    const std::string type = file.layout ? to_string(*file.layout) : "";
    print_line(fmt::format("  {:{}}  {}{}{}", file.name, width, file.source,
                           file.source.find(type) == std::string::npos ? " as " + type : "",
                           file.loss.empty() ? "" : "; not lossless: " + file.loss));
  }
  print_line("  " + manifest_name);
  for (const std::string& note : result.notes) print_line("note: " + note);
  for (const std::string& missing : result.missing) say("not exported: " + missing);
  return result.missing.empty() ? exit_pass : exit_incomplete;
}

}  // namespace

Command export_command() {
  Command command{"export", "Write a step's inputs and goldens as files",
                  "lockstep export run.lockstep --step 14 -o step-14"};
  ExportArguments& arguments = command.runs(export_step);
  tools::ExportOptions& options = arguments.options;
  add_trace(command, arguments.trace);
  const auto set_steps = [&arguments](const std::string& text) { arguments.steps = parse_range(text); };
  command.value("--step", "N", "The step; with --format d4r, also a range", set_steps).required();
  command.text("-o,--output", options.folder, "DIR", "The folder to write to").required();
  command.one_of("--format", arguments.format, {"exr", "png", "npy", "raw", "d4r"},
                 "Of the files (default: for each, one that loses nothing); d4r writes launch dumps");
  add_force(command);
  command.input("--policy", arguments.policy, "FILE", "Its rules give buffers a type and shape");
  return command;
}

}  // namespace lockstep::cli
