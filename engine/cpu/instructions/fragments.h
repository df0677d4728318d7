#pragma once

// How a warp's registers hold a matrix.

#include <vector>

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

enum class Element : uint8_t { f16, bf16, tf32, f32, f64, e4m3, e5m2, s32, s8, u8, s4, u4, b1 };

constexpr uint32_t bits_of(Element element) {
  return std::array<uint32_t, 13>{16, 16, 32, 32, 64, 8, 8, 32, 8, 8, 4, 4, 1}.at(
      static_cast<size_t>(element));
}

constexpr bool is_integer(Element element) {
  return element >= Element::s32;
}

/// The bit that has a negative weight in a signed factor; 0 for an unsigned one.
constexpr int32_t sign_of(Element element) {
  return element == Element::s8 ? 128 : element == Element::s4 ? 8 : 0;
}

/// The first element type that is not yet taken.
Element take_element(Decoder& d);

/// The sizes in D = A × B + C, where A is m × k and B is k × n.
struct Shape {
  uint32_t m = 0, n = 0, k = 0;

  friend bool operator==(const Shape&, const Shape&) = default;
};

Shape take_shape(Decoder& d);

/// Takes .sync and .aligned, and returns an operation's source for meet_whole_warp().
Slot take_whole_warp(Decoder& d);
/// Whether all lanes are here; if not, the operation runs again later. A fault if some have exited.
bool meet_whole_warp(Warp& warp, Slot members);

enum class Role : uint8_t { a, b, accumulator };

struct Fragment {
  /// No matrix of any instruction has more elements.
  static constexpr size_t most_elements = 4096;

  Element element{};
  uint32_t rows = 0;
  uint32_t columns = 0;
  std::vector<Slot> slots;
  /// For each element of a thread, and within that for each lane: its place, counted row by row.
  std::vector<uint16_t> places;

  uint32_t per_register() const { return std::max(32 / bits_of(element), 1U); }
  uint32_t registers() const { return places.size() / warp_size / per_register(); }

  /// Takes the registers of an operand. In a longer one the fragment repeats.
  void read_from(Decoder& d, size_t operand, uint32_t length);
  void write_to(Decoder& d, size_t operand, uint32_t length);

  /// Copies the bits of each element from the registers to its place.
  template <class Word>
  void gather(Warp& warp, Word* matrix) const {
    const uint32_t bits = bits_of(element);
    const Word mask = ~Word{0} >> (8 * sizeof(Word) - bits);
    const uint16_t* place = places.data();
    for (const Slot slot : slots) {
      const Lanes<Word>& words = warp.file<Word>(slot);
      for (uint32_t shift = 0; shift < 8 * sizeof(Word); shift += bits) {
        for (const Word word : words) matrix[*place++] = word >> shift & mask;
      }
    }
  }

  template <class Word>
  void scatter(Warp& warp, const Word* matrix) const {
    const uint32_t bits = bits_of(element);
    const uint16_t* place = places.data();
    for (const Slot slot : slots) {
      if (place == places.data() + places.size()) place = places.data();
      Lanes<Word> words{};
      for (uint32_t shift = 0; shift < 8 * sizeof(Word); shift += bits) {
        for (Word& word : words) word |= matrix[*place++] << shift;
      }
      warp.commit(slot, words);
    }
  }
};

/// For a sparse A, which holds half of each row: the slot that says which half, and in which lanes.
struct Sparsity {
  Slot metadata = no_slot;
  uint32_t selector = 0;

  /// The row of B that the element of A at `row` and `k` multiplies.
  uint32_t row_of_b(Warp& warp, const Fragment& a, uint32_t row, uint32_t k) const {
    if (metadata == no_slot) return k;
    // Two bits place each unit of A among four. A unit is two 4-bit elements, one element, or half a tf32.
    const uint32_t bits = bits_of(a.element);
    const uint32_t unit_bits = bits < 16 ? 8 : 16;
    const uint32_t unit = k * bits / unit_bits;
    const uint32_t first_lane = selector * (a.columns * bits / unit_bits / 8);
    // A word has eight units of two rows that lie eight apart, or if they are bytes, sixteen of one row.
    const uint32_t lane = unit_bits == 16 ? unit / 8 : unit / 16 * 2 + row / 8;
    const uint32_t field = unit_bits == 16 ? row / 8 * 8 + unit % 8 : unit % 16;
    const uint32_t choice = warp.narrow(metadata)[row % 8 * 4 + first_lane + lane] >> 2 * field & 3;
    return (unit / 2 * 4 + choice) * unit_bits / bits + (bits == 4 ? k % 2 : 0);
  }
};

/// Takes the metadata at `operand`, and the selector after it.
Sparsity take_sparsity(Decoder& d, size_t operand, const Fragment& a);

/// The layout of `mma` and `wmma`, with no registers yet. `shape` is one that some instruction has.
Fragment tiled_fragment(Role role, Element element, Shape shape);

/// The layout of m8n8k4 on f16, where four groups of eight lanes each have their own matrices, here one below
/// the other. `by_rows` is for A and B.
Fragment quad_pair_fragment(Role role, Element element, bool by_rows);

/// Whether `wmma` has A and B of that type in that shape, or for `Role::accumulator` C and D.
bool wmma_has(Role role, Element element, Shape shape);
/// How many registers `wmma` names for a fragment.
uint32_t wmma_length(Role role, const Fragment& fragment);

}  // namespace lockstep::engine::cpu
