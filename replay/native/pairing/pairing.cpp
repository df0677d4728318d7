#include "replay/native/pairing/pairing.h"

#include <algorithm>

#include "base/error.h"
#include "base/names.h"
#include "replay/native/manifest.h"
#include "replay/native/pairing/names.h"

namespace lockstep::replay {
namespace {

namespace fs = std::filesystem;

/// A file's kernels, to be looked up by a recorded name.
class Definitions {
 public:
  Definitions(const fs::path& file, KernelNames kernels) : file_(file), kernels_(std::move(kernels)) {
    for (const std::string& name : kernels_) by_comparable_[comparable_name(name)].insert(name);
  }

  /// `typed` is what ports.toml calls the kernel, if anything. Empty if there is none.
  std::string find(const std::string& recorded, const std::string& comparable,
                   const std::string& typed) const {
    const std::string& exact = typed.empty() ? recorded : typed;
    if (kernels_.contains(exact)) return exact;
    KernelNames found;
    if (!typed.empty()) {
      std::ranges::copy_if(kernels_, std::inserter(found, found.end()),
                           [&](const std::string& name) { return is_spelling_of(typed, name); });
    } else if (const auto same = by_comparable_.find(comparable); same != by_comparable_.end()) {
      found = same->second;
    }
    if (found.size() > 1) {
      fail("{} has two ports of {}: {}; give one its mangled name in {}", file_.string(), demangle(recorded),
           list_names(found), settings_name);
    }
    return found.empty() ? "" : *found.begin();
  }

 private:
  const fs::path& file_;
  KernelNames kernels_;
  std::map<std::string, KernelNames> by_comparable_;
};

class Pairer {
 public:
  Pairer(const PortSettings& settings, const KnownKernels& known, const KernelNames& wanted)
      : settings_(settings), known_(known), wanted_(wanted) {
    for (const std::string& name : known.recorded)
      recorded_[name] = {comparable_name(name), unqualified_name(name)};
    for (const auto& [key, name] : settings.kernels) map_name(key, name);
  }

  Pairing pair(const Candidates& candidates, std::map<fs::path, PortFile> files) {
    files_ = std::move(files);
    for (const auto& [kernel, file] : candidates.named) add_named(kernel, file);
    for (const fs::path& file : candidates.others) add_contents(file);
    // Only now is it known which kernels no other file ports.
    for (const fs::path& file : candidates.others) add_failures(file);
    for (const auto& [kernel, facts] : recorded_) {
      if (!facts.typed.empty() && !found_.contains(kernel)) {
        refuse(kernel, {.path = settings_.file,
                        .problem = fmt::format("{} calls it {}, and no file has a kernel of that name",
                                               settings_.file.string(), facts.typed)});
      }
    }
    for (const fs::path& file : candidates.others) note_idle(file);
    for (const auto& [kernel, file] : candidates.named) note_ignored(kernel, file);
    for (const auto& [kernel, file] : candidates.named) note_missed(file, false);
    for (const fs::path& file : candidates.others) note_missed(file, false);
    for (const fs::path& file : candidates.passed_over) note_missed(file, true);
    pairing_.unused.insert(candidates.passed_over.begin(), candidates.passed_over.end());
    pairing_.judged = candidates.others;
    pairing_.judged.insert(candidates.passed_over.begin(), candidates.passed_over.end());
    collect();
    return std::move(pairing_);
  }

 private:
  struct Recorded {
    std::string comparable;
    std::string unqualified;
    std::string typed;  ///< The port's name in ports.toml, if it has one.
  };

  struct Found {
    fs::path file;
    std::string name;
    std::optional<Replacement> refusal;
  };

  void map_name(const std::string& key, const std::string& name) {
    const auto is_meant = [&](const std::string& kernel) { return is_spelling_of(key, kernel); };
    if (recorded_.contains(key)) {
      recorded_[key].typed = name;
    } else if (std::ranges::any_of(known_.recorded, is_meant)) {
      for (auto& [kernel, facts] : recorded_) {
        if (!settings_.kernels.contains(kernel) && is_meant(kernel)) facts.typed = name;
      }
    } else if (std::ranges::none_of(known_.elsewhere(), is_meant)) {
      pairing_.problems.push_back(fmt::format(
          "{} names {}, which the trace lacks; `lockstep info` lists its kernels, and {} may list "
          "those of other traces",
          settings_.file.string(), key, manifest_name));
    }
  }

  void refuse(const std::string& kernel, Replacement refusal) {
    fs::path file = refusal.path;
    found_[kernel] = {std::move(file), "", std::move(refusal)};
  }

  void refuse_missing(const std::string& kernel, const fs::path& file) {
    const std::string& typed = recorded_.at(kernel).typed;
    refuse(kernel, {.path = file,
                    .problem = does_not_load(
                        file, fmt::format("it has no kernel {}; it has {}, and {} can map another name",
                                          typed.empty() ? demangle(kernel) : typed,
                                          list_names(files_.at(file).kernels), settings_name))});
  }

  void add_named(const std::string& kernel, const fs::path& file) {
    found_[kernel] = {file, kernel};
    const auto read = files_.find(file);
    if (read == files_.end()) return;
    const PortFile& port = read->second;
    const Recorded& facts = recorded_.at(kernel);
    if (!port.code.problem.empty()) return refuse(kernel, port.code);
    if (port.kernels.empty() && !is_source(file)) {
      // Loading it will tell.
      if (!facts.typed.empty()) found_[kernel].name = facts.typed;
      return;
    }
    const std::string name =
        port.kernels.contains(kernel) && facts.typed.empty()
            ? kernel
            : Definitions(file, port.kernels).find(kernel, facts.comparable, facts.typed);
    if (name.empty()) return refuse_missing(kernel, file);
    found_[kernel].name = name;
  }

  /// A file that is named after one of its kernels offers only that one, whichever trace it meets.
  KernelNames offered_by(const fs::path& file) const {
    const KernelNames& kernels = files_.at(file).kernels;
    return kernels.contains(file.stem().string()) ? KernelNames{file.stem().string()} : kernels;
  }

  /// The unqualified names of its kernels by its text, with those of its headers or without.
  KernelNames declared_in(const fs::path& file, bool with_headers) const {
    if (shows_kernels(file) && !is_source(file)) return {};
    Source source = read_source(file, with_headers ? settings_ : PortSettings());
    // Nothing lies under a file, so no header is found.
    if (!with_headers) source.path /= "alone";
    return engine::compiler::declared_kernels(source);
  }

  bool has_from_header(const fs::path& file, const std::string& name) const {
    return is_source(file) && declared_in(file, true).contains(unqualified_name(name)) &&
           !declared_in(file, false).contains(unqualified_name(name));
  }

  /// Whether `file` has the kernel only because it includes `other`, or a header that `other` has it from.
  bool is_same_port(const std::string& name, const fs::path& file, const fs::path& other) const {
    if (!has_from_header(file, name)) return false;
    std::set<fs::path> theirs =
        has_from_header(other, name) ? includes_of(other, settings_) : std::set<fs::path>();
    theirs.insert(other);
    std::error_code missing;
    return std::ranges::any_of(includes_of(file, settings_), [&](const fs::path& header) {
      return std::ranges::any_of(theirs,
                                 [&](const fs::path& same) { return equivalent(header, same, missing); }) &&
             declared_in(header, false).contains(unqualified_name(name));
    });
  }

  void add_contents(const fs::path& file) {
    const Definitions definitions(file, offered_by(file));
    for (const auto& [kernel, facts] : recorded_) {
      const std::string name = definitions.find(kernel, facts.comparable, facts.typed);
      if (name.empty()) continue;
      paired_[file].insert(name);
      const auto [earlier, is_new] = found_.try_emplace(kernel, Found{file, name});
      const fs::path& other = earlier->second.file;
      if (is_new || is_same_port(name, file, other)) continue;
      fail("there are two ports of {}: in {} and in {}; remove one, or list its file under `exclude` in {}",
           demangle(kernel), other.string(), file.string(), settings_name);
    }
  }

  /// A recorded kernel must not pass in the place of a port that does not compile, or whose name is nearly
  /// right.
  void add_failures(const fs::path& file) {
    const PortFile& port = files_.at(file);
    const bool is_broken = !port.code.problem.empty();
    std::map<std::string, bool> is_idle;  // By unqualified name.
    for (const std::string& name : declared_in(file, is_broken)) is_idle[lower_case(name)] = true;
    for (const std::string& name : port.kernels) is_idle[lower_case(unqualified_name(name))] = false;
    for (const std::string& name : offered_by(file))
      is_idle[lower_case(unqualified_name(name))] |= !paired_[file].contains(name);

    KernelNames attributed;
    for (const auto& [kernel, facts] : recorded_) {
      const std::string name =
          lower_case(facts.typed.empty() ? facts.unqualified : unqualified_name(facts.typed));
      if (!is_idle.contains(name) || !is_idle[name] || found_.contains(kernel)) continue;
      attributed.insert(name);
      refusing_.insert(file);
      if (is_broken) {
        refuse(kernel, port.code);
      } else {
        refuse_missing(kernel, file);
      }
    }
    if (is_broken && (attributed.empty() || attributed.size() < is_idle.size()))
      pairing_.broken.push_back(port.code);
  }

  static bool is_phase(const std::string& name, const KernelNames& kernels) {
    const size_t last = name.rfind('_');
    return last != std::string::npos && kernels.contains(name.substr(0, last)) &&
           (name.substr(last) == "_prep" || name.substr(last).starts_with("_post"));
  }

  void note_idle(const fs::path& file) {
    const PortFile& port = files_.at(file);
    if (!port.code.problem.empty() || refusing_.contains(file)) return;
    if (!paired_[file].empty()) {
      KernelNames idle = port.kernels;
      std::erase_if(idle, [&](const auto& name) {
        return paired_[file].contains(name) || is_phase(name, port.kernels);
      });
      if (!idle.empty())
        pairing_.notes.push_back(fmt::format("not used: {} in {}", list_names(idle), file.string()));
      return;
    }
    KernelNames own = port.kernels.empty() ? declared_in(file, false) : port.kernels;
    KernelNames unqualified;
    for (const std::string& name : own) unqualified.insert(unqualified_name(name));
    const auto is_for_it = [&](const std::string& name) {
      return !recorded_.contains(name) && unqualified.contains(unqualified_name(name));
    };
    const bool is_host_code = own.empty() && is_source(file);
    if (is_host_code || std::ranges::any_of(known_.elsewhere(), is_for_it)) {
      pairing_.unused.insert(file);
      return;
    }
    pairing_.problems.push_back(fmt::format(
        "{} replaces nothing: {}; map a name or exclude the file in {}, or list a kernel in {} if it is for "
        "another trace",
        file.string(),
        own.empty() ? "no kernel can be found in it"
        : offered_by(file) != port.kernels
            ? "it is named after a kernel that the trace lacks"
            : "the trace has none of its kernels, which are " + list_names(own),
        settings_name, manifest_name));
  }

  /// The name of a source may hide that its other kernels are not being tested.
  void note_ignored(const std::string& kernel, const fs::path& file) {
    if (!files_.contains(file) || file.extension() == ".ptx" || files_.at(file).kernels.size() < 2) return;
    const Definitions definitions(file, files_.at(file).kernels);
    KernelNames ignored;
    for (const auto& [other, facts] : recorded_) {
      if (!found_.contains(other) && !definitions.find(other, facts.comparable, "").empty())
        ignored.insert(other);
    }
    if (ignored.empty()) return;
    pairing_.notes.push_back(
        fmt::format("not used: {} in {}, which is named after {} and replaces that alone",
                    list_names(ignored), file.string(), demangle(kernel)));
  }

  /// A source that is left out as a twin, or because another includes it, may hold a kernel's only port.
  void note_missed(const fs::path& file, bool is_passed_over) {
    if (!is_source(file)) return;
    std::set<fs::path> left_out = includes_of(file, settings_);
    if (is_passed_over) left_out.insert(file);
    for (const fs::path& part : left_out) {
      if (!is_source(part)) continue;
      KernelNames missed;
      KernelNames declared = declared_in(part, false);
      for (const auto& [kernel, facts] : recorded_) {
        if (found_.contains(kernel)) declared.erase(facts.unqualified);
      }
      for (const auto& [kernel, facts] : recorded_) {
        if (declared.contains(facts.unqualified)) missed.insert(kernel);
      }
      if (missed.empty()) continue;
      const std::string problem = fmt::format(
          "{} has the only port of {}, and is left out as a twin or a part of another file; rename it, or "
          "list it under `exclude` in {}",
          part.string(), list_names(missed), settings_name);
      if (!settings_.excludes(part) && std::ranges::count(pairing_.problems, problem) == 0)
        pairing_.problems.push_back(problem);
    }
  }

  void collect() {
    std::map<fs::path, KernelNames> needed;
    for (auto& [kernel, found] : found_) {
      pairing_.ported[kernel] = found.file;
      if (!wanted_.contains(kernel) || found.refusal) continue;
      const auto& amd_only = files_.at(found.file).amd_only;
      if (const auto builtin = amd_only.find(found.name); builtin != amd_only.end()) {
        found.refusal = {.path = found.file,
                         .problem = does_not_load(found.file, needs_amd(found.name, builtin->second))};
      } else {
        needed[found.file].insert(found.name);
      }
    }
    std::map<fs::path, size_t> places;
    for (const auto& [file, kernels] : needed) {
      places[file] = pairing_.files.size();
      keep_only(kernels, pairing_.files.emplace_back(std::move(files_.at(file).code)));
    }
    for (auto& [kernel, found] : found_) {
      if (!wanted_.contains(kernel)) continue;
      pairing_.ports[kernel] = {found.refusal ? pairing_.files.size() : places.at(found.file), found.name};
      if (found.refusal) pairing_.files.push_back(std::move(*found.refusal));
    }
  }

  const PortSettings& settings_;
  const KnownKernels& known_;
  const KernelNames& wanted_;
  std::map<std::string, Recorded> recorded_;
  std::map<fs::path, PortFile> files_;
  std::map<std::string, Found> found_;      ///< By recorded name.
  std::map<fs::path, KernelNames> paired_;  ///< The kernels of each unnamed file that are ports.
  std::set<fs::path> refusing_;             ///< Files for whose sake some kernel's launches are unchecked.
  Pairing pairing_;
};

}  // namespace

Pairing pair_ports(const fs::path& folder, const Options& options, const PortSettings& settings,
                   const KnownKernels& known, const KernelNames& wanted,
                   const std::function<std::string()>& target) {
  const Candidates candidates = find_candidates(folder, options.engine, settings, known);
  std::map<fs::path, KernelNames> to_read;
  for (const auto& [kernel, file] : candidates.named) {
    if (wanted.contains(kernel)) to_read[file] = {kernel};
  }
  for (const fs::path& file : candidates.others) to_read[file] = known.recorded;
  return Pairer(settings, known, wanted)
      .pair(candidates, read_port_files(to_read, options, settings, target));
}

}  // namespace lockstep::replay
