#include "module/image.h"

#include <tuple>

#include "base/error.h"
#include "base/limits.h"
#include "module/binary/cubin.h"
#include "module/binary/fatbin.h"
#include "module/binary/image_size.h"
#include "module/ptx/syntax.h"

namespace lockstep::module {
namespace {

uint32_t magic_of(ByteView image) {
  return image.size() < sizeof(uint32_t) ? 0 : load<uint32_t>(image.data());
}

std::vector<PackedCode> list_code(ByteView image) {
  const uint32_t magic = magic_of(image);
  if (magic == fatbin_magic) return read_fatbin(image);
  if (magic == elf_magic) {
    return {{.kind = CodeKind::cubin, .architecture = cubin_architecture(image), .bytes = image}};
  }
  if (as_text(image).find(".version") == std::string_view::npos) {
    fail("the image is not PTX, a cubin or a fatbin");
  }
  const uint32_t architecture = ptx::parse_header(as_text(image)).architecture;
  return {{.kind = CodeKind::ptx, .architecture = architecture, .bytes = image}};
}

bool runs_on(const PackedCode& code, uint32_t architecture) {
  if (code.reach == Reach::exact) return code.architecture == architecture;
  const bool same_major = code.architecture / 10 == architecture / 10;
  return code.architecture <= architecture &&
         (same_major || (code.kind == CodeKind::ptx && code.reach == Reach::usual));
}

/// The driver takes a cubin before any PTX, and of either the newest that the device runs.
const PackedCode* choose_for_device(const std::vector<PackedCode>& codes, uint32_t architecture) {
  const auto rank = [](const PackedCode& code) {
    return std::tuple(code.kind == CodeKind::cubin, code.architecture, code.reach);
  };
  const PackedCode* best = nullptr;
  for (const PackedCode& code : codes) {
    if (runs_on(code, architecture) && (best == nullptr || rank(code) > rank(*best))) best = &code;
  }
  return best;
}

std::vector<std::string> ptx_variable_names(std::string_view text) {
  std::vector<std::string> names;
  for (const ptx::Variable& variable : ptx::parse(text).variables) {
    if (variable.is_device_data()) names.push_back(variable.name);
  }
  return names;
}

}  // namespace

std::vector<Code> unpack(ByteView image) {
  std::vector<Code> codes;
  uint64_t total = 0;
  for (const PackedCode& packed : list_code(image)) {
    total += codes.emplace_back(decompress(packed)).bytes.capacity();
    if (total > limits::unpacked_fatbin_bytes) fail("the fatbin unpacks to more than 4 GiB");
  }
  return codes;
}

std::optional<std::string> find_ptx(ByteView image, uint32_t architecture) {
  const auto rank = [&](const PackedCode& code) {
    const int64_t own = code.architecture;
    return own <= architecture ? own : -own;
  };
  const std::vector<PackedCode> codes = list_code(image);
  const PackedCode* best = nullptr;
  for (const PackedCode& code : codes) {
    if (code.kind == CodeKind::ptx && (best == nullptr || rank(code) > rank(*best))) best = &code;
  }
  if (best == nullptr) return std::nullopt;
  return std::string(as_text(decompress(*best).bytes));
}

std::vector<std::string> variable_names(ByteView image, uint32_t architecture) {
  const std::vector<PackedCode> codes = list_code(image);
  // Bare PTX or a bare cubin leaves the driver no choice.
  const PackedCode* chosen =
      magic_of(image) == fatbin_magic ? choose_for_device(codes, architecture) : &codes.front();
  if (chosen == nullptr) {
    // ZLUDA claims to be an sm_88, and compiles PTX for any architecture.
    if (const std::optional<std::string> ptx = find_ptx(image)) return ptx_variable_names(*ptx);
    fail<Unsupported>("the fatbin has no code for sm_{}", architecture);
  }
  const Code code = decompress(*chosen);
  return code.kind == CodeKind::cubin ? cubin_variable_names(code.bytes)
                                      : ptx_variable_names(as_text(code.bytes));
}

}  // namespace lockstep::module
