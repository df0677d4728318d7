#include "module/image.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/error.h"
#include "base/limits.h"
#include "base/parse.h"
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

/// Bare PTX or a bare cubin leaves the driver no choice.
const PackedCode* loaded_by_device(ByteView image, const std::vector<PackedCode>& codes,
                                   uint32_t architecture) {
  return magic_of(image) == fatbin_magic ? choose_for_device(codes, architecture) : &codes.front();
}

/// The newest of its kind up to `architecture`, or else the oldest.
const PackedCode* nearest(const std::vector<PackedCode>& codes, CodeKind kind, uint32_t architecture) {
  const auto rank = [&](const PackedCode& code) {
    const int64_t own = code.architecture;
    return own <= architecture ? own : -own;
  };
  const PackedCode* best = nullptr;
  for (const PackedCode& code : codes) {
    if (code.kind == kind && (best == nullptr || rank(code) > rank(*best))) best = &code;
  }
  return best;
}

Ptx listed_ptx(const std::vector<PackedCode>& codes, const PackedCode& code, bool is_source) {
  return {std::string(as_text(decompress(code).bytes)), code.architecture, is_source,
          std::ranges::count(codes, CodeKind::ptx, &PackedCode::kind) == 1};
}

/// The assembler keeps its options in a note. With these it fuses nothing, unlike an engine given the PTX.
bool was_built_unfused(ByteView cubin) {
  using namespace std::string_view_literals;
  const std::string_view text = as_text(cubin);
  return std::ranges::any_of(std::array{"-O 0 "sv, "-Ofc max "sv},
                             [&](std::string_view option) { return text.find(option) != text.npos; });
}

std::optional<Ptx> ptx_inside(ByteView cubin) {
  std::optional<std::string> text = cubin_ptx(cubin);
  if (!text) return std::nullopt;
  return Ptx{.text = std::move(*text), .architecture = cubin_source_architecture(cubin), .is_source = true};
}

/// The PTX that one of the `codes`, a cubin, was built from.
std::optional<Ptx> source_of(const PackedCode& packed, const std::vector<PackedCode>& codes) try {
  const Bytes cubin = decompress(packed).bytes;
  const uint32_t architecture = cubin_source_architecture(cubin);
  // Source code can tell sm_90a from sm_90 too.
  const Reach reach = architecture == packed.architecture ? packed.reach : Reach::usual;
  const auto listed = std::ranges::find_if(codes, [&](const PackedCode& code) {
    return code.kind == CodeKind::ptx && code.architecture == architecture && code.reach == reach;
  });
  std::optional<Ptx> ptx = listed != codes.end() ? listed_ptx(codes, *listed, true) : ptx_inside(cubin);
  if (ptx && was_built_unfused(cubin) && !ptx::parse_header(ptx->text).debug) ptx->is_source = false;
  return ptx;
} catch (const Error&) {
  return std::nullopt;  // A driver may run a cubin that we cannot read.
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
  const std::vector<PackedCode> codes = list_code(image);
  const PackedCode* best = nearest(codes, CodeKind::ptx, architecture);
  if (best == nullptr) return std::nullopt;
  return std::string(as_text(decompress(*best).bytes));
}

std::optional<Ptx> ptx_for_gpu(ByteView image, uint32_t architecture) {
  const std::vector<PackedCode> codes = list_code(image);
  const PackedCode* loaded = loaded_by_device(image, codes, architecture);
  if (loaded != nullptr && loaded->kind == CodeKind::ptx) return listed_ptx(codes, *loaded, true);
  if (loaded != nullptr) {
    if (std::optional<Ptx> source = source_of(*loaded, codes)) return source;
  }
  const PackedCode* other = nearest(codes, CodeKind::ptx, architecture);
  return other != nullptr ? std::optional(listed_ptx(codes, *other, false)) : std::nullopt;
}

std::optional<Ptx> ptx_for_interpreter(ByteView image, uint32_t architecture) {
  const std::vector<PackedCode> codes = list_code(image);
  if (const PackedCode* ptx = nearest(codes, CodeKind::ptx, architecture))
    return listed_ptx(codes, *ptx, true);
  const PackedCode* cubin = nearest(codes, CodeKind::cubin, architecture);
  return cubin != nullptr ? ptx_inside(decompress(*cubin).bytes) : std::nullopt;
}

bool gpus_choose_alike(ByteView image, uint32_t first, uint32_t second) {
  const std::vector<PackedCode> codes = list_code(image);
  const PackedCode* chosen = choose_for_device(codes, first);
  return chosen != nullptr && chosen == choose_for_device(codes, second);
}

std::string retarget(std::string ptx, uint32_t architecture) {
  constexpr std::string_view prefix = "sm_";
  const size_t name = ptx.find(prefix, ptx.find(".target"));
  if (name == std::string::npos) return ptx;
  const size_t start = name + prefix.size();
  const size_t suffix = std::min(ptx.find_first_not_of("0123456789", start), ptx.size());
  const size_t end = std::min(ptx.find_first_not_of("af", suffix), ptx.size());
  const auto own = parse_number<uint32_t>(std::string_view(ptx).substr(start, suffix - start));
  if (own && *own != architecture)
    ptx.replace(start, end - start, std::to_string(std::min(*own, architecture)));
  return ptx;
}

std::vector<std::string> variable_names(ByteView image, uint32_t architecture) {
  const std::vector<PackedCode> codes = list_code(image);
  const PackedCode* chosen = loaded_by_device(image, codes, architecture);
  if (chosen == nullptr) {
    // ZLUDA claims to be an sm_88, and compiles PTX for any architecture.
    if (const std::optional<Ptx> ptx = ptx_for_interpreter(image, UINT32_MAX))
      return ptx_variable_names(ptx->text);
    fail<Unsupported>("the fatbin has no code for sm_{}", architecture);
  }
  const Code code = decompress(*chosen);
  return code.kind == CodeKind::cubin ? cubin_variable_names(code.bytes)
                                      : ptx_variable_names(as_text(code.bytes));
}

}  // namespace lockstep::module
