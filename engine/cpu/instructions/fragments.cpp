#include "engine/cpu/instructions/fragments.h"

#include <algorithm>
#include <string_view>

namespace lockstep::engine::cpu {
namespace {

constexpr std::array<std::string_view, 13> element_names{"f16", "bf16", "tf32", "f32", "f64", "e4m3", "e5m2",
                                                         "s32", "s8",   "u8",   "s4",  "u4",  "b1"};

Type register_type(Element element) {
  return element == Element::f64 ? types::f64 : types::b32;
}

}  // namespace

Element take_element(Decoder& d) {
  for (const std::string_view modifier : d.modifiers_left()) {
    const auto found = std::ranges::find(element_names, modifier);
    if (found != element_names.end() && d.take(modifier))
      return static_cast<Element>(found - element_names.begin());
  }
  d.refuse("its type is not supported");
}

Shape take_shape(Decoder& d) {
  for (const auto& [m, n] : {std::pair{16U, 8U}, {8U, 8U}, {16U, 16U}, {8U, 32U}, {32U, 8U}}) {
    for (uint32_t k = 4; k <= 256; k *= 2) {
      if (d.take(fmt::format("m{}n{}k{}", m, n, k))) return {m, n, k};
    }
  }
  d.refuse("its shape is not supported");
}

Slot take_whole_warp(Decoder& d) {
  d.require_one_of({"sync"});
  d.take("aligned");
  return d.constant(all_lanes).slot;
}

bool meet_whole_warp(Warp& warp, Slot members) {
  if (!warp.converge(members)) return false;
  if (warp.active() != all_lanes)
    warp.fault(std::countr_zero(warp.active()), "a matrix instruction needs all 32 lanes of its warp");
  return true;
}

void Fragment::read_from(Decoder& d, size_t operand, uint32_t length) {
  for (const ptx::Operand& source : d.elements(d.operand(operand), length))
    slots.push_back(d.read(source, register_type(element)).slot);
  slots.resize(registers());
}

void Fragment::write_to(Decoder& d, size_t operand, uint32_t length) {
  for (const ptx::Operand& target : d.elements(d.operand(operand), length))
    slots.push_back(d.result_slot(target, register_type(element)));
}

Sparsity take_sparsity(Decoder& d, size_t operand, const Fragment& a) {
  const uint32_t bits = bits_of(a.element);
  const ptx::Operand& selector = d.operand(operand + 1);
  if (selector.kind != ptx::OperandKind::integer ||
      selector.value >= (bits < 16 ? 256 : 512) / (a.columns * bits))
    d.refuse("its sparsity selector is out of range");
  return {d.read(operand, types::b32).slot, static_cast<uint32_t>(selector.value)};
}

Fragment tiled_fragment(Role role, Element element, Shape shape) {
  Fragment fragment{element, role == Role::b ? shape.k : shape.m, role == Role::a ? shape.k : shape.n};
  // A tile is eight lines, and the four lanes of a quad each hold a run of one. Lines are rows, but columns
  // in B. The hardware computes m8n32 as the transposed product.
  const bool transposed = shape.n == 32;
  const bool lines_are_columns = role == Role::b || (role == Role::accumulator && transposed);
  const uint32_t lines = lines_are_columns ? fragment.columns : fragment.rows;
  const uint32_t length = lines_are_columns ? fragment.rows : fragment.columns;
  const uint32_t run = role == Role::accumulator ? 2 : fragment.per_register();
  // Tiles go along the lines, in pairs one above the other except in the right-hand factor.
  const uint32_t band = role == (transposed ? Role::a : Role::b) ? 8 : std::min(lines, 16U);
  const auto add_tile = [&](uint32_t first_line, uint32_t start) {
    for (uint32_t i = 0; i < run; ++i) {
      for (uint32_t lane = 0; lane < warp_size; ++lane) {
        const uint32_t line = first_line + lane / 4;
        const uint32_t along = start + lane % 4 * run + i;
        fragment.places.push_back(lines_are_columns ? along * lines + line : line * length + along);
      }
    }
  };
  for (uint32_t top = 0; top < lines; top += band) {
    for (uint32_t start = 0; start < length; start += 4 * run) {
      for (uint32_t line = top; line < top + band; line += 8) add_tile(line, start);
    }
  }
  return fragment;
}

Fragment quad_pair_fragment(Role role, Element element, bool by_rows) {
  Fragment fragment{element, role == Role::b ? 16U : 32U, role == Role::a ? 4U : 8U};
  for (uint32_t i = 0; i < (role == Role::accumulator ? 8 : 4); ++i) {
    for (uint32_t lane = 0; lane < warp_size; ++lane) {
      uint32_t row = by_rows ? lane % 4 : i;
      uint32_t column = by_rows ? i : lane % 4;
      if (element == Element::f32) {
        row = (lane & 1) + (i & 2);
        column = (i & 5) + (lane & 2);
      }
      (role == Role::b ? column : row) += lane / 16 * 4;
      fragment.places.push_back((lane / 4 % 4 * fragment.rows / 4 + row) * fragment.columns + column);
    }
  }
  return fragment;
}

bool wmma_has(Role role, Element element, Shape shape) {
  using enum Element;
  const auto is = [&](std::initializer_list<Element> factors, std::initializer_list<Element> accumulators) {
    return std::ranges::count(role == Role::accumulator ? accumulators : factors, element) != 0;
  };
  if (shape.k == 16 && shape.m * shape.n == 256) return is({f16, bf16, s8, u8}, {f16, f32, s32});
  if (shape == Shape{16, 16, 8}) return is({tf32}, {f32});
  if (shape == Shape{8, 8, 4}) return is({f64}, {f64});
  if (shape == Shape{8, 8, 32}) return is({s4, u4}, {s32});
  return shape == Shape{8, 8, 128} && is({b1}, {s32});
}

uint32_t wmma_length(Role role, const Fragment& fragment) {
  return role != Role::accumulator && fragment.element == Element::f16 ? 8 : fragment.registers();
}

}  // namespace lockstep::engine::cpu
