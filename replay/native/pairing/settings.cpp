#include "replay/native/pairing/settings.h"

#include <algorithm>

#include "base/text_file.h"
#include "compare/policy/toml_value.h"

namespace lockstep::replay {
namespace {

namespace fs = std::filesystem;
using compare::Value;

/// An empty list says as much as none.
std::vector<Value> items_of(const Value& list) {
  return list && list.node->is_array() && list.node->as_array()->empty() ? std::vector<Value>()
                                                                         : list.items();
}

void read_flags(const Value& flags, const fs::path& folder, PortSettings& settings) {
  bool follows_include = false;
  for (const Value& item : items_of(flags)) {
    const std::string flag = item.text();
    if (flag.starts_with('-') && flag.find(" -") != std::string::npos)
      item.must(R"(hold one flag in each string, as in ["-O3", "-DTILE=16"])");
    if (std::exchange(follows_include, flag == "-I" || flag == "-isystem" || flag == "-iquote")) {
      settings.include_folders.push_back(resolve_typed_path(folder, flag));
    } else if (!flag.starts_with("-I") && !follows_include) {
      settings.flags.push_back(flag);
    } else if (!follows_include) {
      settings.include_folders.push_back(resolve_typed_path(folder, flag.substr(2)));
    }
  }
}

void read_table(const toml::table& table, PortSettings& settings) {
  const Value top{&table, "the file"};
  const fs::path folder = settings.file.parent_path();
  compare::allow_keys(table, {"include", "defines", "flags", "exclude", "kernels"});
  for (const Value& item : items_of(top["include"])) {
    std::error_code missing;
    if (!is_directory(item.path(folder), missing)) item.must("name folders, and " + item.text() + " is none");
    settings.include_folders.push_back(item.path(folder));
  }
  for (const Value& item : items_of(top["defines"])) {
    if (item.text().starts_with('-')) item.must(R"(hold names without -D, as in ["TILE=16"])");
    settings.flags.push_back("-D" + item.text());
  }
  read_flags(top["flags"], folder, settings);
  for (const Value& item : items_of(top["exclude"])) {
    std::string pattern = item.text();
    std::ranges::replace(pattern, '\\', '/');
    settings.excluded.push_back((fs::path(pattern) / "").lexically_normal().parent_path().generic_string());
  }
  const Value kernels = top["kernels"];
  if (!kernels) return;
  if (!kernels.node->is_table())
    kernels.must(R"(be a table of lines such as "recorded name" = "port's name")");
  for (const auto& [key, node] : *kernels.node->as_table())
    settings.kernels[std::string(key.str())] = Value{&node, key.str()}.text();
}

}  // namespace

bool PortSettings::excludes(const fs::path& path) const {
  if (excluded.empty()) return false;
  const fs::path folder = absolute(file).lexically_normal().parent_path();
  for (fs::path part = absolute(path).lexically_normal().lexically_relative(folder); !part.empty();
       part = part.parent_path()) {
    const auto matches = [&](const std::string& pattern) {
      return glob_matches(pattern, part.generic_string());
    };
    if (std::ranges::any_of(excluded, matches)) return true;
  }
  return false;
}

PortSettings read_port_settings(const fs::path& root, const fs::path& folder) {
  std::error_code missing;
  const fs::path top = is_regular_file(root, missing) ? root.parent_path() : root;
  PortSettings settings;
  for (fs::path below = folder.lexically_relative(root);; below = below.parent_path()) {
    if (below == ".") below.clear();
    if (exists(top / below / settings_name, missing)) {
      settings.file = top / below / settings_name;
      compare::read_toml(read_text_file(settings.file), settings.file.string(),
                         [&](const toml::table& table) { read_table(table, settings); });
    }
    if (!settings.file.empty() || below.empty()) return settings;
  }
}

}  // namespace lockstep::replay
