#include "tools/port/port.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/joined.h"
#include "base/names.h"
#include "base/output/output_file.h"
#include "base/parse.h"
#include "base/text_file.h"
#include "compare/policy/toml_value.h"
#include "engine/table.h"
#include "replay/native/tree.h"
#include "tools/dump/kernels.h"
#include "tools/port/rules.h"
#include "tools/port/source.h"
#include "tools/suggest/toml_text.h"
#include "trace/seek.h"

namespace lockstep::tools {
namespace {

namespace fs = std::filesystem;
using Fate = StartedFile::Fate;

/// A policy or a suite that starts otherwise is someone else's.
constexpr std::string_view mark = "# Started by `lockstep port`.";

bool is_there(const fs::path& path) {
  return fs::exists(fs::symlink_status(path));
}

bool is_port(const fs::path& path) {
  return std::ranges::any_of(engine::table(), [&](const engine::Traits& row) {
    return std::ranges::count(row.native_extensions, path.extension().string()) != 0;
  });
}

/// A file that all the folder's ports share.
struct SharedFile {
  explicit SharedFile(fs::path file) : path(std::move(file)), exists(is_there(path)) {
    if (exists) text = read_text_file(path);
  }

  bool holds(const std::string& part) const { return text.find(part) != std::string::npos; }
  bool is_others() const { return exists && !text.starts_with(mark); }
  std::string with(const std::string& lines) const {
    return text + (text.empty() || text.ends_with('\n') ? "" : "\n") + lines;
  }

  fs::path path;
  bool exists;
  std::string text;
};

class Starter {
 public:
  Starter(const trace::Reader& reader, const KernelFilter& filter, fs::path folder)
      : reader_(reader), filter_(filter), folder_(std::move(folder)) {}

  StartedPort run() {
    const trace::Census census = take_census(reader_);
    require_kernels(reader_, census, filter_);
    const std::vector<std::string> kernels = kernel_names(census);
    names_ = ShortNames(kernels);
    survey_ = survey_kernels(reader_, filter_);
    look_at_folder();
    const std::map<std::string, PortName> port_names = name_ports(kernels, survey_.variable_names);
    for (const KernelSurvey& seen : survey_.kernels) add_kernel(seen, port_names.at(seen.kernel.name));
    for (const std::string& kernel : survey_.with_other_layouts)
      result_.problems.push_back(names_(kernel) +
                                 " has other parameters in a later module, which its port does not fit");
    if (ported_.empty()) return std::move(result_);
    add_settings();
    add_manifest();
    add_policy();
    add_suite();

    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) fail("cannot create {}: {}", folder_.string(), error.message());
    // Sources come last, so that running it again finishes a run that was cut short.
    for (auto file = pending_.rbegin(); file != pending_.rend(); ++file) {
      const OutputKind kind =
          file->first.fate == Fate::extended ? OutputKind::update() : OutputKind{.is_edited = true};
      write_output(file->first.path, kind, as_bytes(file->second));
    }
    return std::move(result_);
  }

 private:
  struct Ported {
    const KernelSurvey* seen = nullptr;
    std::string stem;
    std::string renamed;  ///< Empty if it pairs by its name.
    bool is_new = false;

    const std::string& kernel() const { return seen->kernel.name; }
  };

  void look_at_folder() {
    if (!is_there(folder_)) return;
    for (const fs::path& entry : replay::list_folder(folder_)) {
      has_other_ports_ |=
          is_port(entry) || (is_directory(entry) && !entry.filename().string().starts_with('.'));
      // A file of any kind that is named after a kernel is its port.
      if (is_port(entry)) sources_.emplace(recorded_line(entry.stem().string()), entry);
      if (entry.extension() != ".hip" || !is_regular_file(entry)) continue;
      for (const std::string& line : split(read_text_file(entry, limits::generated_file_bytes), '\n')) {
        if (line.starts_with("// ")) sources_.emplace(line + '\n', entry);
      }
    }
  }

  void put(const fs::path& path, Fate fate, std::string text = "", const std::string& kernel = "") {
    result_.files.push_back({path, fate, kernel});
    if (fate != Fate::kept) pending_.emplace_back(result_.files.back(), std::move(text));
  }

  /// `opening` is for a new file.
  void extend(const SharedFile& file, const std::string& opening, const std::string& lines) {
    if (!file.exists) return put(file.path, Fate::created, opening + lines);
    put(file.path, lines.empty() ? Fate::kept : Fate::extended, file.with(lines));
  }

  void add_kernel(const KernelSurvey& seen, const PortName& name) {
    const std::string& kernel = seen.kernel.name;
    const std::string title = names_(kernel);
    try {
      const Declaration declared = declare(seen, name);
      if (declared.is_renamed && !toml_string(kernel)) fail("ports.toml cannot hold its name");
      const auto earlier = sources_.find(recorded_line(kernel));
      const fs::path path = earlier != sources_.end() ? earlier->second : folder_ / (name.stem + ".hip");
      const bool is_new = !is_there(path);
      put(path, is_new ? Fate::created : Fate::kept, port_source(seen, declared, title), title);
      // The name of a port that is there is its author's to choose.
      ported_.push_back({&seen, name.stem, declared.is_renamed && is_new ? declared.name : "", is_new});
      if (is_new && !seen.changes_memory && reader_.header().goldens != trace::Goldens::readbacks)
        result_.notes.push_back(
            fmt::format("no launch of {} changed memory, so even an empty port may pass", title));
    } catch (const Error& error) {
      result_.problems.push_back(fmt::format("{} gets no port: {}", title, error.what()));
    }
  }

  /// Those that the file is yet to speak of.
  std::vector<const Ported*> missing_from(const SharedFile& file) const {
    std::vector<const Ported*> missing;
    for (const Ported& port : ported_) {
      if (!file.exists || (port.is_new && !file.holds(pattern_for(port.kernel())))) missing.push_back(&port);
    }
    return missing;
  }

  /// Nothing if it has no such table.
  static std::optional<std::set<std::string>> renamed_in(const std::string& text, const fs::path& path) {
    std::optional<std::set<std::string>> names;
    compare::read_toml(text, path.string(), [&](const toml::table& settings) {
      const toml::table* table = settings["kernels"].as_table();
      if (table == nullptr) return;
      names.emplace();
      for (const auto& entry : *table) names->emplace(entry.first.str());
    });
    return names;
  }

  void add_settings() {
    const SharedFile file(folder_ / "ports.toml");
    const std::optional<std::set<std::string>> known = renamed_in(file.text, file.path);
    std::string lines;
    std::set<std::string> added;
    for (const Ported& port : ported_) {
      if (port.renamed.empty() || (known && known->contains(port.kernel()))) continue;
      lines += fmt::format("{} = \"{}\"\n", *toml_string(port.kernel()), port.renamed);
      added.insert(port.kernel());
    }
    if (lines.empty()) return;
    if (!known)
      lines.insert(0, "\n# The recorded names of the ports that are called otherwise.\n[kernels]\n");
    if (!std::ranges::includes(renamed_in(file.with(lines), file.path).value_or(std::set<std::string>()),
                               added))
      fail("{} must end with its table [kernels], so that names can be added", file.path.string());
    extend(file,
           "# How these ports are compiled.\n# include = [\"../include\"]\n# defines = [\"NAME=1\"]\n# flags "
           "= [\"-ffast-math\"]\n",
           lines);
  }

  /// Where there is a manifest, a port that it does not list never runs.
  void add_manifest() {
    const SharedFile file(folder_ / replay::manifest_name);
    if (!file.exists && has_other_ports_) return;
    const replay::Manifest listed = file.exists ? replay::read_manifest(file.path) : replay::Manifest();
    std::set<std::string> names;
    for (const Ported& port : ported_) {
      if (port.is_new) names.insert(port.kernel());
    }
    replay::Manifest added;
    std::set<std::string> unlisted;
    for (const auto& [kernel, identities, has_code] : replay::identify_kernels(reader_, names)) {
      const auto is_plain = [](unsigned char letter) {
        return letter > ' ' && letter <= '~' && letter != '#';
      };
      if (identities.empty() || kernel.name.empty() || !std::ranges::all_of(kernel.name, is_plain)) {
        if (has_code) unlisted.insert(kernel.name);
        continue;
      }
      for (const replay::Identity identity : identities) {
        if (!listed.contains(kernel.name) || !listed.at(kernel.name).contains(identity))
          added[kernel.name].insert(identity);
      }
    }
    for (const std::string& kernel : unlisted) {
      if (file.exists)
        result_.problems.push_back(
            fmt::format("{} has no PTX or no plain name, so its port runs only once {} is removed",
                        names_(kernel), file.path.string()));
    }
    if (!file.exists && !unlisted.empty()) {
      result_.notes.push_back(
          fmt::format("there is no {}, since it could not list {}; ports apply by name alone",
                      replay::manifest_name, names_(*unlisted.begin())));
    } else if (file.exists || !added.empty()) {
      extend(file, "", replay::to_text(added));
    }
  }

  bool leaves_alone(const SharedFile& file) {
    if (!file.is_others()) return false;
    put(file.path, Fate::kept);
    result_.notes.push_back(
        fmt::format("{} is not from `lockstep port`, so nothing was added to it", file.path.string()));
    return true;
  }

  void add_policy() {
    const SharedFile file(folder_ / "policy.toml");
    if (leaves_alone(file)) return;
    std::vector<const KernelSurvey*> kernels;
    for (const Ported* port : missing_from(file)) kernels.push_back(port->seen);
    const bool has_step_goldens = reader_.header().goldens != trace::Goldens::readbacks;
    extend(file,
           fmt::format("{} A rule with no limit asks for identical bits, as does all that no rule covers.\n"
                       "# To allow for rounding, check a rule's type and give it a limit, such as the one "
                       "under it.\nschema = 1\n",
                       mark),
           has_step_goldens ? output_rules(reader_, kernels, names_)
           : file.exists    ? ""
                            : readback_rules(survey_));
  }

  void add_suite() {
    const SharedFile file(folder_ / "suite.toml");
    if (leaves_alone(file)) return;
    const std::optional<std::string> trace_path = toml_string(
        fs::proximate(fs::absolute(reader_.file().path()), fs::absolute(folder_)).generic_string());
    if (!trace_path) {
      result_.problems.emplace_back("there is no suite, since TOML cannot hold the trace's path");
      return;
    }
    result_.suite = file.path;
    const std::vector<const Ported*> missing = missing_from(file);
    // A run that names no kernel covers them all.
    if (missing.empty() || (file.exists && !file.holds("\nkernel = "))) return put(file.path, Fate::kept);

    std::string run = "\n[[run]]\n";
    if (file.exists) run += fmt::format("name = \"{}\"\n", missing.front()->stem);
    run +=
        fmt::format("trace = {}\nengine = \"cpu\"\nnative = \".\"\npolicy = \"policy.toml\"\n", *trace_path);
    if (!filter_.empty() || file.exists) {
      run += fmt::format("kernel = [\n{}]\n", joined(missing, "", [](const Ported* port) {
                           return "  " + pattern_for(port->kernel()) + ",\n";
                         }));
    }
    if (reader_.device().origin != trace::Origin::nvidia)
      run += "allow_other_goldens = true    # This trace is not from an NVIDIA GPU.\n";
    extend(file, fmt::format("{} With a Radeon, make it engine = [\"cpu\", \"hip\"].\n", mark), run);
  }

  const trace::Reader& reader_;
  const KernelFilter& filter_;
  fs::path folder_;
  ShortNames names_;
  Survey survey_;
  std::map<std::string, fs::path>
      sources_;  ///< The folder's ports, by each recorded_line() that they may have.
  bool has_other_ports_ = false;
  std::vector<Ported> ported_;
  std::vector<std::pair<StartedFile, std::string>> pending_;
  StartedPort result_;
};

}  // namespace

StartedPort start_port(const trace::Reader& reader, const KernelFilter& filter, const fs::path& folder) {
  if (!reader.damage().empty()) throw trace::Damaged(reader.damage());
  return Starter(reader, filter, folder).run();
}

}  // namespace lockstep::tools
