#include "base/text_file.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/file.h"

namespace lockstep {
namespace {

void append_utf8(std::string& text, uint32_t code) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const uint32_t lead = trailing == 0 ? 0 : 0xff80 >> trailing;
  text += static_cast<char>(lead | code >> 6 * trailing);
  for (int nth = trailing - 1; nth >= 0; --nth) text += static_cast<char>(0x80 | (code >> 6 * nth & 0x3f));
}

/// Nothing if it ends inside a character, or has half a surrogate pair.
std::optional<std::string> from_utf16(ByteView bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) return std::nullopt;
  std::string text;
  uint32_t high = 0;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    const uint32_t unit = big_endian ? bytes[at] << 8 | bytes[at + 1] : bytes[at + 1] << 8 | bytes[at];
    if (((unit & 0xfc00) == 0xdc00) != (high != 0)) return std::nullopt;
    if ((unit & 0xfc00) == 0xd800) {
      high = unit;
      continue;
    }
    append_utf8(text, high == 0 ? unit : 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)));
    high = 0;
  }
  if (high != 0) return std::nullopt;
  return text;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  const Bytes bytes = read_file(path);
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
  for (size_t at = decoded.starts_with(byte_order_mark) ? byte_order_mark.size() : 0; at < decoded.size();
       ++at) {
    if (decoded[at] != '\r' || decoded[at + 1] != '\n') text += decoded[at];
  }
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace lockstep
