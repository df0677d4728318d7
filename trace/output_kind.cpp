#include "trace/output_kind.h"

#include <array>

#include "trace/reader.h"

namespace lockstep::trace {
namespace {

Maker maker_of(const Header& header) {
  if (header.saved) return Maker::save;
  if (!header.outline.empty()) return Maker::extract;
  return header.command == std::vector<std::string>{"lockstep", "import"} ? Maker::import : Maker::record;
}

}  // namespace

OutputKind output_kind(Maker maker) {
  constexpr std::array names{"a trace", "an extract", "a trace from --save", "an imported trace"};
  return {names.at(static_cast<size_t>(maker)), [maker](const std::filesystem::path& path) {
            return maker == Maker::record ? file_starts_with(path, magic)
                                          : maker_of(Reader(path).header()) == maker;
          }};
}

}  // namespace lockstep::trace
