#include "module/linking.h"

#include <algorithm>
#include <cstdio>

#include "module/binary/fatbin.h"
#include "module/binary/image_size.h"
#include "module/ptx/symbols.h"

namespace lockstep::module {
namespace {

/// A PTX module, split into the three directives that must come first and once, and the rest.
struct Parts {
  std::string version;
  std::string target;
  std::string body;

  explicit Parts(std::string_view ptx) {
    while (!ptx.empty()) {
      const std::string_view line = ptx.substr(0, ptx.find('\n'));
      const std::string_view words = line.substr(std::min(line.find_first_not_of(" \t"), line.size()));
      if (words.starts_with(".version")) {
        version = words;
      } else if (words.starts_with(".target")) {
        target = words;
      } else if (!words.starts_with(".address_size")) {
        (body += line) += '\n';
      }
      ptx.remove_prefix(std::min(line.size() + 1, ptx.size()));
    }
  }

  // NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): four digits cannot overflow.
  /// The major version in the upper half.
  uint32_t version_number() const {
    unsigned major = 0;
    unsigned minor = 0;
    return std::sscanf(version.c_str(), ".version %4u.%4u", &major, &minor) == 2 ? major << 16 | minor : 0;
  }

  uint32_t architecture() const {
    unsigned number = 0;
    return std::sscanf(target.c_str(), ".target sm_%4u", &number) == 1 ? number : 0;
  }
  // NOLINTEND(bugprone-unchecked-string-to-number-conversion)
};

template <class T>
void append(Bytes& bytes, const T& value) {
  bytes.resize(bytes.size() + sizeof value);
  store(&bytes[bytes.size() - sizeof value], value);
}

void append_entry(Bytes& fatbin, EntryHeader header, ByteView code) {
  constexpr uint64_t for_64_bit_linux = 0x11;
  header.version = 0x101;
  header.flags |= for_64_bit_linux;
  header.header_size = sizeof header;
  header.payload_size = round_up(code.size() + 1, 8);
  append(fatbin, header);
  fatbin.insert(fatbin.end(), code.begin(), code.end());
  fatbin.resize(fatbin.size() + header.payload_size - code.size());
}

}  // namespace

std::string join_ptx(const std::vector<std::string>& modules) {
  if (modules.size() == 1) return modules.front();
  Parts joined("");
  std::vector<std::string> texts = modules;
  ptx::resolve_symbols(texts);
  for (const std::string& text : texts) {
    const Parts parts(text);
    if (parts.version_number() > joined.version_number()) joined.version = parts.version;
    if (parts.architecture() > joined.architecture()) joined.target = parts.target;
    joined.body += parts.body;
  }
  return joined.version + '\n' + joined.target + "\n.address_size 64\n" + joined.body;
}

Bytes make_fatbin(ByteView cubin, uint32_t architecture, const std::string& ptx) {
  const Parts parts(ptx);
  const std::string specific = "sm_" + std::to_string(parts.architecture()) + "a";
  const uint64_t reach = parts.target.find(specific) != std::string::npos ? uint64_t{EntryHeader::exact} : 0;
  Bytes fatbin(sizeof(FatbinHeader));
  append_entry(
      fatbin,
      {.kind = EntryHeader::cubin, .code_version = 0x10008, .architecture = architecture, .flags = reach},
      cubin);
  append_entry(fatbin,
               {.kind = EntryHeader::ptx,
                .code_version = parts.version_number(),
                .architecture = parts.architecture(),
                .flags = reach},
               as_bytes(ptx));
  store(fatbin.data(),
        FatbinHeader{fatbin_magic, 1, sizeof(FatbinHeader), fatbin.size() - sizeof(FatbinHeader)});
  return fatbin;
}

}  // namespace lockstep::module
