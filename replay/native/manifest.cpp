#include "replay/native/manifest.h"

#include <algorithm>

#include "base/error.h"
#include "base/parse.h"
#include "base/text_file.h"
#include "trace/module_ptx.h"
#include "trace/seek.h"
#include "trace/state.h"

namespace lockstep::replay {
namespace {

constexpr size_t identity_digits = 16;

bool is_visible_ascii(std::string_view word) {
  return std::ranges::all_of(word, [](unsigned char letter) { return letter > ' ' && letter <= '~'; });
}

/// None if the image cannot be unpacked.
std::set<Identity> identities_in(ByteView image, const trace::Device& recorded_on) {
  std::set<Identity> identities;
  // It is none of the listed texts if it lies inside a cubin.
  if (const auto ptx = trace::ptx_of(image, recorded_on)) identities.insert(identity_of(ptx->text));
  try {
    for (const module::Code& code : module::unpack(image)) {
      if (code.kind == module::CodeKind::ptx) identities.insert(identity_of(as_text(code.bytes)));
    }
  } catch (const Error&) {
    return {};
  }
  return identities;
}

}  // namespace

Identity identity_of(std::string_view ptx) {
  Identity hash = 0xcbf29ce484222325;
  for (const char byte : ptx.substr(0, ptx.find_last_not_of('\0') + 1))
    hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return hash;
}

Manifest read_manifest(const std::filesystem::path& file) {
  Manifest manifest;
  read_lines_of_words(file, [&](const std::vector<std::string>& words) {
    if (!std::ranges::all_of(words, is_visible_ascii))
      fail("the line has a character that is not ASCII, perhaps an invisible one");
    const auto identity = parse_number<Identity>(words.back(), 16);
    if (words.size() != 2 || words[1].size() != identity_digits || !identity)
      fail("a line must be a kernel's name and {} hexadecimal digits", identity_digits);
    manifest[words[0]].insert(*identity);
  });
  return manifest;
}

std::string to_text(const Manifest& manifest) {
  std::string text;
  for (const auto& [name, identities] : manifest) {
    for (const Identity identity : identities) text += fmt::format("{} {:016x}\n", name, identity);
  }
  return text;
}

std::vector<IdentifiedKernel> identify_kernels(const trace::Reader& reader,
                                               const std::set<std::string>& names) {
  std::vector<IdentifiedKernel> kernels;
  const trace::Census census = take_census(reader);
  std::map<uint32_t, std::set<Identity>> known;
  for (const auto& [kernel, launches, load] : census.kernels) {
    if (load == 0 || !names.contains(kernel.name)) continue;
    const trace::Blob& image = census.modules[load - 1].image;
    trace::State().validate(census.modules[load - 1]);
    const auto [entry, is_new] = known.try_emplace(load);
    if (is_new) entry->second = identities_in(reader.read_blob(image), reader.device());
    kernels.push_back({kernel, entry->second, image.size != 0});
  }
  return kernels;
}

}  // namespace lockstep::replay
