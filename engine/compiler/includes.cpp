#include "engine/compiler/includes.h"

#include "base/error.h"
#include "base/file.h"
#include "engine/compiler/headers.h"

namespace lockstep::engine::compiler {
namespace {

namespace fs = std::filesystem;

/// The file itself may stay a link, since a linked header's own includes are looked for beside the link.
fs::path in_real_folder(const fs::path& path) {
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(path.parent_path(), error);
  return error ? path : folder / path.filename();
}

bool hides_a_file(const Directive& directive) {
  if (is_listed(directive.name(), "include_next import embed")) return true;
  // A line may be continued in the middle of a word.
  return directive.text().find('\\') != std::string_view::npos && directive.name() != "include" &&
         std::string_view("include").starts_with(directive.name());
}

}  // namespace

SourceFiles::SourceFiles(const Source& source, const Flags& flags) : folders_(flags.folders) {
  add({}, flags.directives);
  add(in_real_folder(fs::absolute(source.path)), source.text);
  // The list grows on the way.
  for (size_t nth = 0; nth < files_.size(); ++nth) {  // NOLINT(modernize-loop-convert)
    for (const Directive& directive : files_[nth].tokens.directives) {
      if (hides_a_file(directive)) is_complete_ = false;
      if (directive.name() == "include") follow(files_[nth], directive, 2, false);
      for (size_t word = 2; word < directive.tokens.size(); ++word) {
        if (directive[word] == "__has_include" && directive[word + 1] == "(" && directive.name() != "define")
          follow(files_[nth], directive, word + 2, true);
      }
    }
  }
}

size_t SourceFiles::add(const fs::path& path, std::string text) {
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  SourceFile& file = files_.emplace_back(SourceFile{path, std::move(text)});
  file.tokens = tokenize(file.text);
  return numbers_[path] = files_.size() - 1;
}

void SourceFiles::follow(SourceFile& file, const Directive& directive, size_t opening, bool is_test) {
  const bool is_quoted = directive[opening].text.starts_with('"');
  size_t closing = opening;
  while (!is_quoted && closing < directive.tokens.size() && directive[closing] != ">") ++closing;
  if ((!is_quoted && directive[opening] != "<") || closing + (is_test ? 1 : 0) >= directive.tokens.size()) {
    is_complete_ = false;
    return;
  }
  const std::string_view enclosed = text_between(directive[opening], directive[closing]);
  Inclusion inclusion{text_between(directive[opening - 2], directive[closing + (is_test ? 1 : 0)]),
                      std::string(enclosed.substr(1, enclosed.size() - 2)), std::nullopt, is_test};
  if (is_quoted && !file.path.empty()) inclusion.file = find(file.path.parent_path(), inclusion.name);
  if (kind_of_header(inclusion.name) != HeaderKind::sdk) {
    for (size_t nth = 0; nth < folders_.size() && !inclusion.file; ++nth)
      inclusion.file = find(folders_[nth], inclusion.name);
  }
  file.inclusions.push_back(std::move(inclusion));
}

std::optional<size_t> SourceFiles::find(const fs::path& folder, const std::string& name) try {
  if (std::error_code missing; !fs::is_regular_file(folder / name, missing)) return std::nullopt;
  const fs::path path = in_real_folder(folder / name);
  if (const auto known = numbers_.find(path); known != numbers_.end()) return known->second;
  return add(path, std::string(as_text(read_file(path))));
} catch (const Error&) {
  is_complete_ = false;  // If the compiler needs the file that cannot be read, it will say so.
  return std::nullopt;
}

std::set<fs::path> find_includes(const Source& source) {
  const SourceFiles files(source, read_flags(source));
  std::set<fs::path> paths;
  for (size_t nth = SourceFiles::of_source + 1; nth < files.size(); ++nth) paths.insert(files[nth].path);
  return paths;
}

}  // namespace lockstep::engine::compiler
