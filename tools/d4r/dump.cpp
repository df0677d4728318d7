#include "tools/d4r/dump.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/parse.h"
#include "base/text_file.h"

namespace lockstep::tools::d4r {
namespace {

using Words = std::vector<std::string>;

uint64_t number(std::string_view word, uint64_t least, uint64_t most, int base = 10) {
  std::string_view digits = word;
  if (base == 16 && (digits.starts_with("0x") || digits.starts_with("0X"))) digits.remove_prefix(2);
  const auto value = parse_number<uint64_t>(digits, base);
  if (value && *value >= least && *value <= most) return *value;
  if (base == 16) fail("'{}' is not an address in hex", word);
  fail("'{}' is not a whole number from {} to {}", word, least, most);
}

class ManifestParser {
 public:
  explicit ManifestParser(Dump& dump) : dump_(dump) {}

  /// An unknown line is refused, since it may describe something that the kernel needs.
  void parse(const Words& words) {
    const std::string& kind = words[0];
    const auto expect = [&](std::string_view fields) {
      if (words.size() != 2 + static_cast<size_t>(std::ranges::count(fields, ' ')))
        fail("expected '{} {}'", kind, fields);
    };
    const bool is_single = kind == "kernel" || kind == "launch" || kind == "args";
    if (is_single && !seen_.insert(kind).second) fail("a second '{}' line", kind);
    if (kind == "kernel") {
      expect("NAME");
      dump_.kernel = words[1];
    } else if (kind == "launch") {
      expect("GX GY GZ BX BY BZ SHARED");
      dump_.launch.grid = sides(words, 1);
      dump_.launch.block = sides(words, 4);
      dump_.launch.shared_bytes = static_cast<uint32_t>(number(words[7], 0, UINT32_MAX));
    } else if (kind == "args") {
      expect("BYTES");
      const size_t size = dump_.launch.parameters.size();
      if (number(words[1], 0, UINT32_MAX) != size)
        fail("{} has {} bytes, not {}", arguments_file, size, words[1]);
    } else if (kind == "alloc") {
      expect("ID BASE SIZE");
      add_allocation(words);
    } else if (kind == "pointer") {
      expect("ARG_OFFSET ID DELTA");
      add_pointer(words);
    } else if (kind == "surface" || kind == "texture") {
      expect("ARG_OFFSET");
      dump_.handles.push_back({take_word(words[1]), kind == "texture"});
    } else {
      fail("'{}' is no kind of line that Lockstep knows", kind);
    }
  }

  bool has(const std::string& kind) const { return seen_.contains(kind); }

 private:
  static trace::Dim3 sides(const Words& words, size_t first) {
    const auto side = [&](size_t i) {
      return static_cast<uint32_t>(number(words[first + i], 1, UINT32_MAX));
    };
    return {side(0), side(1), side(2)};
  }

  void add_allocation(const Words& words) {
    const Allocation allocation{number(words[1], 0, UINT32_MAX), number(words[2], 0, UINT64_MAX, 16),
                                number(words[3], 1, limits::resource_bytes)};
    if (!indices_.emplace(allocation.id, dump_.allocations.size()).second)
      fail("a second alloc {}", allocation.id);
    dump_.allocations.push_back(allocation);
  }

  void add_pointer(const Words& words) {
    const auto index = indices_.find(number(words[2], 0, UINT32_MAX));
    if (index == indices_.end()) fail("no alloc {} comes before this pointer", words[2]);
    const uint64_t delta = number(words[3], 0, dump_.allocations[index->second].size);
    dump_.pointers.push_back({take_word(words[1]), index->second, delta});
  }

  uint64_t take_word(const std::string& text) {
    const uint64_t offset = number(text, 0, UINT32_MAX);
    const size_t size = dump_.launch.parameters.size();
    if (offset % 4 != 0 || !fits(offset, sizeof(uint64_t), size))
      fail("no aligned word starts at byte {} of the {} in {}", offset, size, arguments_file);
    if (!halves_.insert(offset).second || !halves_.insert(offset + 4).second)
      fail("the word at byte {} overlaps an earlier one", offset);
    return offset;
  }

  Dump& dump_;
  std::set<std::string> seen_;
  std::map<uint64_t, size_t> indices_;
  std::set<uint64_t> halves_;
};

}  // namespace

Dump read_dump(const std::filesystem::path& folder) {
  Dump dump;
  const File arguments = File::open(folder / arguments_file);
  if (arguments.size() > limits::parameter_bytes)
    fail("{} is too large for parameters", arguments.path().string());
  dump.launch.parameters = read_file(arguments.path());

  const std::string name = (folder / manifest_file).string();
  ManifestParser parser(dump);
  read_lines_of_words(name, [&](const Words& words) { parser.parse(words); });
  for (const char* kind : {"kernel", "launch"}) {
    if (!parser.has(kind)) fail("{} has no '{}' line", name, kind);
  }
  return dump;
}

std::string manifest_text(const Dump& dump) {
  const trace::Launch& launch = dump.launch;
  std::string text = fmt::format("kernel {}\nlaunch {} {} {} {} {} {} {}\nargs {}\n", dump.kernel,
                                 launch.grid.x, launch.grid.y, launch.grid.z, launch.block.x, launch.block.y,
                                 launch.block.z, launch.shared_bytes, launch.parameters.size());
  for (const Handle& handle : dump.handles)
    text += fmt::format("{} {}\n", handle.is_texture ? "texture" : "surface", handle.offset);
  for (const Allocation& allocation : dump.allocations)
    text += fmt::format("alloc {} {:#x} {}\n", allocation.id, allocation.base, allocation.size);
  for (const Pointer& pointer : dump.pointers) {
    text += fmt::format("pointer {} {} {}\n", pointer.offset, dump.allocations[pointer.allocation].id,
                        pointer.delta);
  }
  return text;
}

}  // namespace lockstep::tools::d4r
