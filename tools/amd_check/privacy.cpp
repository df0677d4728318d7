#include "tools/amd_check/privacy.h"

#include <algorithm>
#include <array>

#include "base/os/child_process.h"
#include "base/os/file.h"
#include "base/os/this_process.h"
#include "base/secrets.h"

namespace lockstep::amd_check {
namespace {

namespace fs = std::filesystem;

bool is_separator(char letter) {
  return letter == '/' || letter == '\\';
}

char lowered(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

/// Whether the text carries on the file name before it. The full stop of a sentence does not.
bool continues_name(std::string_view text) {
  if (text.starts_with('.')) text.remove_prefix(1);
  if (text.empty()) return false;
  const auto letter = static_cast<unsigned char>(lowered(text.front()));
  return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_' ||
         letter == '-' || letter >= 0x80;
}

size_t end_of_separators(std::string_view text, size_t from) {
  return std::min(text.find_first_not_of("/\\", from), text.size());
}

/// How many of the text's first letters spell the folder; 0 if it does not start with that.
size_t spelt_length(std::string_view text, std::string_view folder) {
  size_t length = 0;
  for (size_t at = 0; at < folder.size();) {
    if (length == text.size()) return 0;
    if (is_separator(folder[at]) && is_separator(text[length])) {
      at = end_of_separators(folder, at);
      length = end_of_separators(text, length);
    } else if (lowered(folder[at++]) != lowered(text[length++])) {
      return 0;
    }
  }
  return continues_name(text.substr(length)) ? 0 : length;
}

}  // namespace

void FolderAliases::add(const fs::path& folder, const std::string& alias) {
  // A message may have a path as it was given, or with its links resolved.
  std::error_code missing;
  for (const fs::path& spelling : {folder, fs::canonical(folder, missing)}) {
    if (!spelling.has_relative_path()) continue;
    std::string text = spelling.string();
    text.erase(text.find_last_not_of("/\\") + 1);
    entries_.push_back({std::move(text), alias});
  }
  std::ranges::stable_sort(entries_, std::greater(), [](const Entry& entry) { return entry.folder.size(); });
}

std::string FolderAliases::applied_to(std::string_view text) const {
  std::string result;
  while (!text.empty()) {
    size_t length = 0;
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      length = spelt_length(text, entry.folder);
      return length != 0;
    });
    result += found == entries_.end() ? text.substr(0, 1) : std::string_view(found->alias);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

FolderAliases private_folders(const fs::path& corpus) {
  FolderAliases aliases;
  aliases.add(corpus, "corpora");
  aliases.add(corpus.parent_path(), ".");
  aliases.add(home_folder(), "~");
  // On Windows it holds the user's name, often cut to eight letters.
  aliases.add(environment_variable("TEMP"), "%TEMP%");
  return aliases;
}

std::vector<std::string> runtime_variables() {
  static constexpr std::array prefixes{"HSA_", "HIP_", "ROCM_", "ROCR_", "AMD_", "ZLUDA_", "D4R_"};
  std::vector<std::string> variables = current_environment();
  std::erase_if(variables, [](const std::string& variable) {
    return std::ranges::none_of(prefixes, [&](const char* prefix) { return variable.starts_with(prefix); });
  });
  return without_secrets(std::move(variables));
}

}  // namespace lockstep::amd_check
