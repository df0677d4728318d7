// The compiler's interface as a program, for the tests and for the twins that the HIP mock runs.
//
//   compile_port TARGET SOURCE OUTPUT [FLAG | KERNEL]...   TARGET is cpu, sm_90 or gfx1201; prints amd_only
//   compile_port kernels|includes SOURCE
//   compile_port names MANGLED...

#include <iostream>

#include "base/error.h"
#include "base/file.h"
#include "base/names.h"
#include "engine/compiler/compiler.h"

namespace lockstep::engine::compiler {
namespace {

void run(const std::string& command, std::span<char*> words) {
  if (command == "names") {
    for (const char* name : words) std::cout << with_cuda_types(demangle(name)) << '\n';
    return;
  }
  Source source{words[0], std::string(as_text(read_file(words[0])))};
  if (command == "kernels") {
    for (const std::string& name : declared_kernels(source)) std::cout << name << '\n';
  } else if (command == "includes") {
    for (const std::filesystem::path& path : find_includes(source)) std::cout << path.string() << '\n';
  } else {
    for (const char* word : words.subspan(2))
      (word[0] == '_' ? source.wanted : source.flags).emplace_back(word);
    const Compiled compiled = command.starts_with("gfx")
                                  ? compile_for_amd(source, command, {})
                                  : compile_to_ptx(source, command == "cpu" ? "" : command);
    write_file(words[1], compiled.image);
    for (const auto& [kernel, need] : compiled.amd_only) std::cout << kernel << ' ' << need << '\n';
  }
}

}  // namespace
}  // namespace lockstep::engine::compiler

int main(int count, char** words) try {
  lockstep::engine::compiler::run(words[1], {words + 2, words + count});
} catch (const lockstep::Error& error) {
  std::cerr << error.what() << '\n';
  if (dynamic_cast<const lockstep::Unavailable*>(&error) != nullptr) return 3;
  return dynamic_cast<const lockstep::Unsupported*>(&error) != nullptr ? 2 : 1;
}
