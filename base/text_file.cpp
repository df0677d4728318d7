#include "base/text_file.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/file.h"

namespace lockstep {
namespace {

/// Nothing if it ends inside a character, or has half a surrogate pair.
std::optional<std::string> from_utf16(ByteView bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) return std::nullopt;
  std::u16string units;
  for (size_t at = 0; at < bytes.size(); at += 2)
    units +=
        static_cast<char16_t>(big_endian ? bytes[at] << 8 | bytes[at + 1] : bytes[at + 1] << 8 | bytes[at]);
  // The one conversion that is not deprecated. The line end keeps it from dropping half a pair.
  try {
    const std::u8string text = std::filesystem::path(units + u'\n').u8string();
    return std::string(text.begin(), text.end() - 1);
  } catch (const std::filesystem::filesystem_error&) {
    return std::nullopt;
  }
}

Bytes read_file_up_to(const std::filesystem::path& path, uint64_t most_bytes) {
  const uint64_t size = File::open(path).size();
  if (size > most_bytes)
    fail("{} has {} bytes, and such a file may have {} MiB", path.string(), size, most_bytes >> 20);
  return read_file(path);
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, uint64_t most_bytes) {
  const Bytes bytes = read_file_up_to(path, most_bytes);
  std::string decoded(as_text(bytes));
  if (bytes.size() >= 2) {
    // Without a mark, UTF-16 shows in the zero byte of its first character.
    const bool big_endian = decoded.starts_with("\xfe\xff") || (bytes[0] == 0 && bytes[1] != 0);
    if (big_endian || decoded.starts_with("\xff\xfe") || (bytes[0] != 0 && bytes[1] == 0)) {
      std::optional<std::string> converted = from_utf16(bytes, big_endian);
      if (!converted) fail("{} starts as UTF-16, but is cut off or damaged", path.string());
      decoded = std::move(*converted);
    }
  }
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  std::string text;
  text.reserve(decoded.size());
  for (size_t at = 0; at < decoded.size(); ++at) {
    // Files that were joined have a mark at the start of each.
    if ((text.empty() || text.back() == '\n') &&
        std::string_view(decoded).substr(at).starts_with(byte_order_mark))
      at += byte_order_mark.size() - 1;
    else if (decoded[at] != '\r' || decoded[at + 1] != '\n')
      text += decoded[at];
  }
  std::ranges::replace(text, '\r', '\n');
  return text;
}

void refuse_other_encodings(std::string_view text, const std::string& file) {
  const size_t zero = text.find('\0');
  if (zero == std::string_view::npos) return;
  fail(
      "{}:{}: it has a zero byte, as UTF-32 has, or UTF-16 that was added to other text; save the file as "
      "UTF-8",
      file, 1 + std::ranges::count(text.substr(0, zero), '\n'));
}

std::filesystem::path resolve_typed_path(const std::filesystem::path& folder, std::string typed) {
  std::error_code unknown;
  if (!std::filesystem::exists(folder / typed, unknown)) std::ranges::replace(typed, '\\', '/');
  return folder / typed;
}

}  // namespace lockstep
