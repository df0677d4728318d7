// d4r's launch dumps. An input is a byte with the size of args.bin, then manifest.txt.

#include "base/file.h"
#include "tests/fuzz/harness.h"
#include "tools/d4r/dump.h"
#include "tools/d4r/import.h"
#include "trace/check.h"

namespace lockstep::fuzz {
namespace {

namespace d4r = tools::d4r;
namespace fs = std::filesystem;

constexpr std::string_view code =
    ".version 8.0\n.target sm_89\n.address_size 64\n.entry k(.param .u64 a, .param .b8 b[20]) { ret; }";

/// Gives each small allocation its files, but an odd one no output.
void add_contents(const fs::path& folder, const d4r::Dump& dump) {
  fs::create_directory(folder / d4r::output_folder);
  for (const d4r::Allocation& allocation : dump.allocations) {
    if (allocation.size > 2 * trace::page_size) continue;
    write_file(folder / allocation.file(), Bytes(allocation.size, 1));
    if (allocation.id % 2 == 0)
      write_file(folder / d4r::output_folder / allocation.file(), Bytes(allocation.size));
  }
}

}  // namespace

void test(ByteView input) {
  if (input.empty()) fail("it is empty");
  const fs::path folder = scratch_path("dump");
  fs::remove_all(folder);
  fs::create_directory(folder);
  write_file(folder / d4r::arguments_file, Bytes(input[0]));
  write_file(folder / d4r::manifest_file, input.subspan(1));
  add_contents(folder, d4r::read_dump(folder));

  static const std::string module = scratch_file("k.ptx", as_bytes(code)).string();
  d4r::import_dumps({.folder = folder, .trace = folder / "out.lockstep", .modules = {module}});
  const trace::CheckResult result = trace::check(trace::Reader(folder / "out.lockstep"));
  require(result.health == trace::Health::sound, result.problem.c_str());
}

std::vector<Bytes> make_seeds() {
  const std::string start =
      "\x20launch 2 1 1 32 1 1 0\nargs 32\nalloc 0 0x7f0000000000 256\npointer 0 0 16\n";
  return {to_bytes(start + "kernel k\nalloc 2 7f0000200000 70000\npointer 8 2 0\n"),
          to_bytes(start + "kernel other # No code.\nalloc 1 0x10 4\ntexture 16\nsurface 24\n")};
}

}  // namespace lockstep::fuzz
