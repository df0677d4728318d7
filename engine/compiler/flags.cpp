#include "engine/compiler/flags.h"

#include <optional>

#include "base/error.h"
#include "base/os/child_process.h"
#include "base/os/this_process.h"
#include "base/parse.h"
#include "engine/compiler/tokens.h"

namespace lockstep::engine::compiler {
namespace {

namespace fs = std::filesystem;

/// nvcc's spellings, which a .cu port may come with.
constexpr std::string_view nvcc_math_flags =
    "--fmad=* -fmad=* --ftz=* -ftz=* --prec-div=* -prec-div=* --prec-sqrt=* -prec-sqrt=*";
constexpr std::string_view fast_math_flags = "-ffast-math -Ofast --use_fast_math -use_fast_math";

/// The value of `option`, joined to the flag at `nth` or in the next one. Moves `nth` on to that.
std::optional<std::string> take(std::string_view option, const std::vector<std::string>& flags, size_t& nth) {
  if (!flags[nth].starts_with(option)) return std::nullopt;
  if (flags[nth].size() > option.size()) return flags[nth].substr(option.size());
  if (++nth == flags.size()) fail("the flag {} lacks its value", option);
  return flags[nth];
}

void define(Flags& flags, std::string definition) {
  if (is_listed(definition, "NDEBUG* HIP_* __HIP_*")) return flags.others.push_back("-D" + definition);
  const size_t sign = definition.find('=');
  definition = sign == std::string::npos ? definition + " 1" : definition.replace(sign, 1, " ");
  flags.directives += fmt::format("#undef {}\n#define {}\n",
                                  definition.substr(0, definition.find_first_of("( ")), definition);
}

/// The headers in device/ need C++17.
std::vector<std::string> common_options(const Flags& flags) {
  std::string standard = "-std=c++17";
  std::vector<std::string> options;
  for (const std::string& flag : flags.others) {
    if (is_listed(flag, "-std=* --std=*"))
      standard = flag.find("++2") != std::string::npos ? "-std=c++20" : "-std=c++17";
    if (is_listed(flag, "-D* -U*")) options.push_back(flag);
  }
  options.push_back(standard);
  for (const fs::path& folder : flags.folders) options.push_back("-I" + folder.string());
  return options;
}

}  // namespace

Flags read_flags(const Source& source) {
  const fs::path home = fs::absolute(source.path).parent_path();
  Flags flags{.folders = {home}};
  for (const fs::path& folder : source.include_folders) flags.folders.push_back(fs::absolute(folder));
  for (size_t nth = 0; nth < source.flags.size(); ++nth) {
    const auto value_of = [&](std::string_view option) { return take(option, source.flags, nth); };
    std::optional<std::string> value;
    if ((value = value_of("-I")) || (value = value_of("-isystem")) || (value = value_of("-iquote"))) {
      flags.folders.push_back(home / *value);
    } else if ((value = value_of("-D"))) {
      define(flags, *value);
    } else if ((value = value_of("-U"))) {
      flags.directives += "#undef " + *value + "\n";
      if (*value == "NDEBUG") flags.others.emplace_back("-UNDEBUG");
    } else if ((value = value_of("-include"))) {
      flags.directives += "#include \"" + *value + "\"\n";
    } else {
      flags.others.push_back(source.flags[nth]);
    }
  }
  for (const char* variable : {"CPATH", "CPLUS_INCLUDE_PATH"}) {
    for (const std::string& folder : split(environment_variable(variable), path_list_separator)) {
      if (!folder.empty()) flags.folders.push_back(fs::absolute(folder));
    }
  }
  return flags;
}

std::vector<std::string> hiprtc_options(const Flags& flags) {
  std::vector<std::string> options = common_options(flags);
  // ROCm 7 has the `_sync` functions by default.
  options.insert(options.end(), {"-O3", "-ferror-limit=0", "-DHIP_ENABLE_WARP_SYNC_BUILTINS"});
  for (const std::string& flag : flags.others) {
    if (is_listed(flag, "--use_fast_math -use_fast_math")) {
      options.emplace_back("-ffast-math");
    } else if (is_listed(flag, "--fmad=false -fmad=false")) {
      options.emplace_back("-ffp-contract=off");
    } else if (!is_listed(flag, nvcc_math_flags) &&
               !is_listed(flag, "-D* -U* -std=* --std=* --offload-arch=* -c --genco -fgpu-rdc -Werror")) {
      options.push_back(flag);
    }
  }
  return options;
}

std::vector<std::string> nvrtc_options(const Flags& flags) {
  std::vector<std::string> options = common_options(flags);
  options.insert(options.end(), {"-default-device", "-lineinfo", "-device-int128"});
  bool is_fast = false;
  std::string fusing;
  for (const std::string& flag : flags.others) {
    if (is_listed(flag, fast_math_flags) || flag == "-fno-fast-math") {
      is_fast = flag != "-fno-fast-math";
    } else if (is_listed(flag, "-ffp-contract=* --fmad=* -fmad=*")) {
      fusing = flag.ends_with("=off") || flag.ends_with("=false") ? "--fmad=false" : "";
    } else if (is_listed(flag, nvcc_math_flags)) {
      options.push_back(flag);
    } else if (is_listed(flag, "-fgpu-flush-denormals-to-zero -fcuda-flush-denormals-to-zero")) {
      options.emplace_back("--ftz=true");
    } else if (flag == "-mwavefrontsize64") {
      options.emplace_back("-D__LOCKSTEP_WAVE64");
    } else if (is_listed(flag, "-funsigned-char -fshort-enums -fpack-struct* -fsingle-precision-constant")) {
      fail<Unsupported>("it needs {}, which NVRTC lacks", flag);
    }
  }
  if (is_fast) options.emplace_back("--use_fast_math");
  if (!fusing.empty()) options.push_back(fusing);
  return options;
}

}  // namespace lockstep::engine::compiler
