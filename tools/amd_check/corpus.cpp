#include "tools/amd_check/corpus.h"

#include "base/error.h"
#include "base/os/this_process.h"

namespace lockstep::amd_check {

namespace fs = std::filesystem;

fs::path bundled_corpus() {
  return program_path().parent_path().parent_path() / "corpora";
}

void require_corpus(const fs::path& corpus, const std::vector<Check>& checks) {
  constexpr const char* remedy =
      "give --corpus the corpora folder of a checkout, the bundle or the Windows zip";
  std::error_code missing;
  if (!fs::is_directory(corpus, missing)) fail("there is no corpus at {}; {}", corpus.string(), remedy);
  const auto require = [&](const fs::path& path) {
    if (!fs::exists(path, missing)) fail("the corpus lacks {}; {}", path.string(), remedy);
  };
  for (const Check& check : checks) {
    require(check.trace_in(corpus));
    if (!check.native.empty()) require(corpus / check.program / check.native);
    if (!check.policy.empty()) require(corpus / check.program / check.policy);
  }
}

}  // namespace lockstep::amd_check
