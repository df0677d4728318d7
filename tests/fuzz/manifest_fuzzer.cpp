// d4r-kernels.txt, from the bytes of a file in any encoding.

#include "replay/native/manifest.h"
#include "tests/fuzz/harness.h"

namespace lockstep::fuzz {

void test(ByteView input) {
  const replay::Manifest manifest = replay::read_manifest(scratch_file(replay::manifest_name, input));
  const std::string text = "# A name must not be taken for a byte order mark.\n" + replay::to_text(manifest);
  require(replay::read_manifest(scratch_file(replay::manifest_name, as_bytes(text))) == manifest,
          "a manifest reads as it was written");
}

std::vector<Bytes> make_seeds() {
  std::vector<Bytes> seeds = read_source_files("corpora", {replay::manifest_name});
  seeds.push_back(as_utf16(seeds[0]));
  return seeds;
}

}  // namespace lockstep::fuzz
