#include "tools/gate/fingerprint.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/file.h"
#include "base/text_file.h"
#include "engine/table.h"
#include "replay/native/pairing/sources.h"

namespace lockstep::gate {
namespace {

namespace fs = std::filesystem;

/// Those in the folder of a metric's file, which can import any of them.
std::set<fs::path> python_files(const fs::path& metric) {
  std::error_code error;
  std::set<fs::path> files;
  for (fs::directory_iterator entry(absolute(metric).parent_path(), error); entry != end(entry);
       entry.increment(error)) {
    if (entry->path().extension() == ".py") files.insert(entry->path());
  }
  return files;
}

/// Follows symbolic links, as a replay does. `above` keeps it out of a link to a folder that it is in.
void list_files(const fs::path& folder, std::set<fs::path> above, std::set<fs::path>& files) {
  std::error_code error;
  if (!above.insert(fs::canonical(folder, error)).second) return;
  for (fs::directory_iterator entry(folder, error); entry != end(entry); entry.increment(error)) {
    std::error_code dangling;
    if (entry->is_directory(dangling)) list_files(entry->path(), above, files);
    if (entry->is_regular_file(dangling) && entry->path().extension() != ".pyc") files.insert(entry->path());
  }
}

std::set<fs::path> read_by_source(const fs::path& root, const fs::path& file) try {
  const replay::PortSettings settings =
      replay::read_port_settings(root, file == root ? root : file.parent_path());
  std::set<fs::path> files = replay::includes_of(file, settings);
  if (!settings.file.empty()) files.insert(settings.file);
  return files;
} catch (const Error&) {
  return {};  // Its run says what is wrong with it.
}

class Fingerprint {
 public:
  void add(ByteView bytes) { hashes_ += to_string(hash128(bytes)); }

  void add_file(const fs::path& path) { add_end(path, UINT64_MAX); }

  /// The end of a trace is its index, which names every page.
  void add_trace(const fs::path& path) { add_end(path, chunk_bytes); }

  /// With the files of its metrics, and the helper modules beside them.
  void add_policy(const fs::path& path) {
    add_file(path);
    std::set<fs::path> files;
    try {
      const compare::Policy policy = compare::parse_policy(read_text_file(path), path.string());
      for (const compare::Rule& rule : policy.rules) {
        for (const compare::PythonLimit& limit : rule.python_limits) files.merge(python_files(limit.file));
      }
    } catch (const Error&) {
      return;  // Its run says what is wrong with it.
    }
    add_named(files, absolute(path).parent_path());
  }

  /// With the headers that its HIP sources include from elsewhere.
  void add_folder(const fs::path& folder) {
    std::set<fs::path> files;
    list_files(folder, {}, files);
    if (std::error_code missing; is_regular_file(folder, missing)) files.insert(folder);
    add_named(files, folder);
    for (const fs::path& file : files) {
      if (!replay::is_source(file)) continue;
      std::set<std::string> headers;
      for (const fs::path& header : read_by_source(folder, file)) {
        const auto [entry, is_new] = headers_.try_emplace(header);
        if (is_new) {
          Fingerprint own;
          own.add_file(header);
          entry->second = own.hashes_;
        }
        headers.insert(entry->second);
      }
      for (const std::string& hashes : headers) hashes_ += hashes;
    }
  }

  Hash hash() const { return hash128(as_bytes(hashes_)); }

 private:
  static constexpr uint64_t chunk_bytes = 16 << 20;

  void add_end(const fs::path& path, uint64_t most_bytes) {
    try {
      const File file = File::open(path);
      for (uint64_t at = file.size() - std::min(file.size(), most_bytes); at < file.size();
           at += chunk_bytes) {
        Bytes chunk(std::min(file.size() - at, chunk_bytes));
        file.read_at(at, chunk);
        // A checkout on Windows may have other line ends, and its shards must still merge with Linux's.
        if (std::ranges::find(chunk, 0) == chunk.end()) std::erase(chunk, '\r');
        add(chunk);
      }
    } catch (const Error&) {
      add({});
    }
  }

  void add_named(const std::set<fs::path>& files, const fs::path& folder) {
    for (const fs::path& file : files) {
      add(as_bytes(file.lexically_relative(folder).generic_string()));
      add_file(file);
    }
  }

  std::string hashes_;
  std::map<fs::path, std::string> headers_;  ///< Many files may include each.
};

}  // namespace

Hash fingerprint_of(const Suite& suite) {
  Fingerprint all;
  all.add(as_bytes(suite.text));
  std::set<fs::path> seen{fs::path()};
  for (const SuiteRun& run : suite.runs) {
    if (seen.insert(run.trace).second) all.add_trace(run.trace);
    if (seen.insert(run.policy).second) all.add_policy(run.policy);
    // A shim is what is under test, and its version need not change when it does.
    const fs::path shim = engine::traits(run.options.engine).hands_over ? run.options.library : "";
    if (seen.insert(shim).second) all.add_file(shim);
    if (seen.insert(run.options.native).second) all.add_folder(run.options.native);
  }
  return all.hash();
}

Hash fingerprint_of(const trace::Reader& reader) {
  Hash all;
  const auto add = [&](const Hash& more) {
    const std::array link{all, more};
    all = hash128({reinterpret_cast<const uint8_t*>(link.data()), sizeof link});
  };
  const auto add_pages = [&](const std::vector<trace::PageChange>& changes) {
    for (const trace::PageChange& change : changes) add(change.hash);
  };
  reader.for_each_event([&](const trace::Event& event) {
    if (const auto* kernel = std::get_if<trace::Kernel>(&event)) add(hash128(as_bytes(kernel->name)));
    if (const auto* contents = std::get_if<trace::Contents>(&event)) add_pages(contents->pages);
    const auto* step = std::get_if<trace::Step>(&event);
    if (step == nullptr) return true;
    const auto* launch = std::get_if<trace::Launch>(&step->operation);
    add({step->number, launch != nullptr ? launch->kernel : 0});
    add({step->frame, step->operation.index()});
    add_pages(step->changes);
    if (const auto* copy = std::get_if<trace::Copy>(&step->operation))
      std::ranges::for_each(copy->host_data.pages, add);
    return true;
  });
  return all;
}

}  // namespace lockstep::gate
