#include "base/text_file.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "base/names.h"

namespace lockstep {
namespace {

/// An output stream as RapidJSON wants one.
struct Output {
  using Ch = char;
  std::string text;
  void Put(char byte) { text += byte; }  // NOLINT(readability-identifier-naming)
};

/// Makes every line end "\n", and drops the byte order mark with which each part of joined files starts.
std::string with_plain_lines(std::string_view rest) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  std::string text;
  text.reserve(rest.size());
  while (!rest.empty()) {
    while (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
    const auto end =
        static_cast<size_t>(std::ranges::find_first_of(rest, std::string_view("\r\n")) - rest.begin());
    text += rest.substr(0, end);
    if (end == rest.size()) break;
    text += '\n';
    rest.remove_prefix(end + (rest.substr(end).starts_with("\r\n") ? 2 : 1));
  }
  return text;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, uint64_t most_bytes) {
  const File file = File::open(path);
  const uint64_t size = file.size();
  if (size > most_bytes)
    fail("{} has {} bytes, and such a file may have {} MiB", path.string(), size, most_bytes >> 20);
  Bytes bytes(size + 2);  // The decoder reads up to a zero character.
  file.read_at(0, MutableByteView(bytes).first(size));
  // A native folder may hold gigabytes of text that needs no change.
  const ByteView contents = ByteView(bytes).first(size);
  if (std::ranges::all_of(contents, [](uint8_t byte) { return byte != 0 && byte != '\r' && byte < 0x80; }))
    return std::string(as_text(contents));

  // RapidJSON's stream tells UTF-8, UTF-16 and UTF-32 apart, with a byte order mark or without.
  rapidjson::MemoryStream memory(as_text(bytes).data(), bytes.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> input(memory);
  Output output;
  using Transcoder = rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>;
  bool is_valid = true;
  while (is_valid && input.Peek() != 0)
    is_valid = input.Tell() <= size && Transcoder::Transcode(input, output);

  std::string text = with_plain_lines(output.text);
  // PTX that a program has dumped ends in zeros.
  if (is_valid && as_text(bytes).find_first_not_of('\0', input.Tell()) == std::string_view::npos) return text;
  fail("{}:{}: {}; save the file as UTF-8", path.string(), 1 + std::ranges::count(text, '\n'),
       is_valid ? "it has a zero byte, as when UTF-16 is added to other text"
                : "it is neither UTF-8 nor UTF-16, or is cut off");
}

void read_lines_of_words(const std::filesystem::path& path,
                         const std::function<void(const std::vector<std::string>& words)>& take) {
  std::istringstream lines(read_text_file(path));
  std::string line;
  for (uint64_t number = 1; std::getline(lines, line); ++number) {
    std::istringstream stream(line.substr(0, line.find('#')));
    const std::vector<std::string> words(std::istream_iterator<std::string>{stream}, {});
    try {
      if (!words.empty()) take(words);
    } catch (const Error& error) {
      fail("{}:{}: {}", path.string(), number, printable(error.what()));
    }
  }
}

std::filesystem::path resolve_typed_path(const std::filesystem::path& folder, std::string typed) {
  std::error_code unknown;
  if (!std::filesystem::exists(folder / typed, unknown)) std::ranges::replace(typed, '\\', '/');
  return folder / typed;
}

}  // namespace lockstep
