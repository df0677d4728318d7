#include "engine/hip/includes.h"

#include <set>
#include <sstream>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/text_file.h"

namespace lockstep::engine::hip {
namespace {

namespace fs = std::filesystem;

std::string join_continued_lines(std::string_view source) {
  std::string text;
  for (const char c : source) {
    if (c == '\n' && text.ends_with('\\')) {
      text.pop_back();
    } else if (c != '\r') {
      text += c;
    }
  }
  return text;
}

bool mentions_a_file(std::string_view directive) {
  return directive.find("include") != std::string_view::npos ||
         directive.find("import") != std::string_view::npos ||
         directive.find("embed") != std::string_view::npos;
}

/// Nothing if a directive reaches for a file in any but the plain way.
std::optional<std::vector<std::string>> included_names(std::string_view source) {
  std::vector<std::string> names;
  std::istringstream lines(join_continued_lines(source));
  for (std::string line; std::getline(lines, line);) {
    const size_t sign = line.find('#');
    if (sign == std::string::npos || !mentions_a_file(line.substr(sign))) continue;
    const size_t word = line.find_first_not_of(" \t", sign + 1);
    constexpr std::string_view keyword = "include";
    if (line.compare(word, keyword.size(), keyword) != 0) return std::nullopt;
    const size_t open = line.find_first_not_of(" \t", word + keyword.size());
    if (open == std::string::npos || (line[open] != '"' && line[open] != '<')) return std::nullopt;
    const size_t close = line.find(line[open] == '<' ? '>' : '"', open + 1);
    if (close == std::string::npos) return std::nullopt;
    names.push_back(line.substr(open + 1, close - open - 1));
  }
  return names;
}

class Walk {
 public:
  explicit Walk(fs::path root) : root_(std::move(root)) {}

  bool visit(std::string_view source, const fs::path& folder) {
    const std::optional<std::vector<std::string>> names = included_names(source);
    if (!names) return false;
    for (const std::string& name : *names) {
      if (!visit_file(folder / name) || !visit_file(root_ / name)) return false;
    }
    return true;
  }

  Hash hash() const { return hash128(as_bytes(findings_)); }
  /// Those that do not exist too.
  const std::set<fs::path>& files() const { return seen_; }

 private:
  bool visit_file(const fs::path& path) {
    // A linked header's own includes are looked for beside the link.
    const fs::path folder = fs::weakly_canonical(path.parent_path());
    const fs::path file = folder / path.filename();
    if (!seen_.insert(file).second || !fs::exists(file) || fs::is_directory(file)) return true;
    const Bytes contents = read_file(file);
    findings_ += file.string() + '\0' + to_string(hash128(contents));
    return visit(as_text(contents), folder);
  }

  fs::path root_;
  std::set<fs::path> seen_;
  std::string findings_;
};

}  // namespace

std::optional<Hash> hash_includes(std::string_view source, const fs::path& folder) try {
  Walk walk(folder);
  if (!walk.visit(source, folder)) return std::nullopt;
  return walk.hash();
} catch (const std::runtime_error&) {
  return std::nullopt;  // If the compiler needs the file that cannot be read, it will say so.
}

std::set<fs::path> find_includes(const fs::path& file) try {
  const fs::path folder = fs::absolute(file).parent_path();
  Walk walk(folder);
  walk.visit(read_text_file(file, limits::generated_file_bytes), folder);
  return walk.files();
} catch (const std::runtime_error&) {
  return {};
}

}  // namespace lockstep::engine::hip
