// mma, wmma, and the instructions that move fragments.

#include <algorithm>
#include <any>
#include <cstring>

#include "engine/cpu/instructions/addressing.h"
#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/tensor_core.h"

namespace lockstep::engine::cpu {
namespace {

using enum Element;

/// Whether the next layout that the instruction names is .row.
bool take_by_rows(Decoder& d) {
  for (const std::string_view modifier : d.modifiers_left()) {
    if ((modifier == "row" || modifier == "col") && d.take(modifier)) return modifier == "row";
  }
  d.refuse("it needs a layout");
}

/// Of D, A, B and C, in the order in which an instruction names them.
struct Elements {
  Element d, a, b, c;
};

void check_elements(Decoder& d, Elements types) {
  const auto accumulates = [&](Element sum) {
    if (types.a == f64) return sum == f64;
    if (is_integer(types.a)) return sum == s32;
    return sum == f32 || (sum == f16 && types.a != bf16 && types.a != tf32);
  };
  const bool alike = bits_of(types.a) <= 8
                         ? bits_of(types.b) == bits_of(types.a) && is_integer(types.a) == is_integer(types.b)
                         : types.a == types.b;
  if (!alike || types.a == f32 || types.a == s32 || !accumulates(types.c) || !accumulates(types.d) ||
      (types.c != types.d && types.a != f16)) {
    d.refuse("its types do not go together");
  }
}

/// Takes the operands and the modifiers that both instructions have, given the four layouts.
void finish_product(Decoder& d, MatrixProduct product) {
  const bool wmma = d.is("wmma");
  product.in_halves = wmma && product.a.element == tf32;
  product.members = take_whole_warp(d);
  product.a.read_from(d, 1, wmma ? wmma_length(Role::a, product.a) : product.a.registers());
  product.b.read_from(d, 2, wmma ? wmma_length(Role::b, product.b) : product.b.registers());
  product.c.read_from(d, 3, product.c.registers());
  product.d.write_to(d, 0, product.d.registers());
  if (product.a.element == f64) product.rounding = d.take_rounding().value_or(product.rounding);
  if (product.a.element == b1) {
    product.combination = static_cast<MatrixProduct::Combination>(d.require_one_of({"and", "xor"}));
    d.require_one_of({"popc"});
  } else if (is_integer(product.a.element)) {
    product.saturate = d.take("satfinite");
  } else {
    d.approximate_elsewhere();
  }
  emit_product(d, std::move(product));
}

MatrixProduct tiled_product(Elements types, Shape shape, bool sparse) {
  return {tiled_fragment(Role::a, types.a, {shape.m, shape.n, sparse ? shape.k / 2 : shape.k}),
          tiled_fragment(Role::b, types.b, shape), tiled_fragment(Role::accumulator, types.c, shape),
          tiled_fragment(Role::accumulator, types.d, shape)};
}

void multiply_accumulate(Decoder& d) {
  const bool sparse = d.take_one_of({"sp", "sp::ordered_metadata"}).has_value();
  const Shape shape = take_shape(d);
  const bool a_by_rows = take_by_rows(d);
  const bool b_by_rows = take_by_rows(d);
  const Elements types{take_element(d), take_element(d), take_element(d), take_element(d)};
  check_elements(d, types);
  if (types.a == f16 && shape == Shape{8, 8, 4} && !sparse) {
    return finish_product(
        d, {quad_pair_fragment(Role::a, f16, a_by_rows), quad_pair_fragment(Role::b, f16, b_by_rows),
            quad_pair_fragment(Role::accumulator, types.c, true),
            quad_pair_fragment(Role::accumulator, types.d, true)});
  }

  const uint32_t row_bits = shape.k * bits_of(types.a) / (sparse ? 2 : 1);
  const bool known = types.a == f64 ? shape.k <= (shape.m == 16 ? 16 : 4) && shape.m <= 16 && !sparse
                     : shape.m == 8 ? is_integer(types.a) && row_bits == 128 && !sparse
                                    : shape.m == 16 && (row_bits == 128 || row_bits == 256);
  if (!known || shape.n != 8 || !a_by_rows || b_by_rows || types.c != types.d || (sparse && types.a == b1))
    d.refuse("its shape is not supported with these types");
  MatrixProduct product = tiled_product(types, shape, sparse);
  if (sparse) product.sparsity = take_sparsity(d, 4, product.a);
  finish_product(d, std::move(product));
}

/// wmma.load or wmma.store.
struct Transfer {
  Fragment fragment;
  bool by_rows = false;
  bool stores = false;
};

/// The sources are the address, the stride in elements, and the members.
template <class Word>
void run_transfer(Warp& warp, const Op& op) {
  if (!meet_whole_warp(warp, op.sources[2])) return;
  const auto& [fragment, by_rows, stores] =
      std::any_cast<const Transfer&>(warp.grid().program.details[op.count]);
  const uint32_t bits = bits_of(fragment.element);
  const uint32_t size = (bits + 7) / 8;
  Access access(warp, op, size, stores);
  std::array<Word, Fragment::most_elements> matrix;
  if (stores) fragment.gather(warp, matrix.data());
  for (size_t i = 0; i < fragment.places.size(); ++i) {
    const uint32_t lane = i % warp_size;
    const uint32_t place = fragment.places[i];
    const int64_t stride = static_cast<int32_t>(warp.narrow(op.sources[1])[lane]);
    const int64_t row = place / fragment.columns;
    const int64_t column = place % fragment.columns;
    const int64_t bit = (by_rows ? row * stride + column : column * stride + row) * bits;
    uint8_t* memory = access.at(lane, access.address(lane) + (bit >> 3));
    if (stores) {
      std::memcpy(memory, &matrix[place], size);
    } else {
      Word word = 0;
      std::memcpy(&word, memory, size);
      matrix[place] = bits < 8 ? word >> (bit & 7) & ((1U << bits) - 1) : word;
    }
  }
  if (!stores) fragment.scatter(warp, matrix.data());
}

void transfer(Decoder& d, Shape shape, bool stores) {
  const Role role = stores ? (d.require_one_of({"d"}), Role::accumulator)
                           : static_cast<Role>(d.require_one_of({"a", "b", "c"}));
  const Element element = take_element(d);
  if (!wmma_has(role, element, shape)) d.refuse("its shape is not supported with this type");
  Transfer transfer{tiled_fragment(role, element, shape), take_by_rows(d), stores};
  Fragment& fragment = transfer.fragment;
  Op op = addressed(d, stores ? 0 : 1);
  op.run = element == f64 ? run_transfer<uint64_t> : run_transfer<uint32_t>;
  op.sources[1] = (d.operand_count() > 2 ? d.read(2, types::u32)
                                         : d.constant(transfer.by_rows ? fragment.columns : fragment.rows))
                      .slot;
  op.sources[2] = take_whole_warp(d);
  if (stores) {
    fragment.read_from(d, 1, fragment.registers());
  } else {
    fragment.write_to(d, 0, wmma_length(role, fragment));
  }
  op.count = d.add_detail(std::move(transfer));
  d.emit(op);
}

void warp_matrix(Decoder& d) {
  enum { load, store, multiply };
  const uint32_t operation = d.require_one_of({"load", "store", "mma"});
  const Shape shape = take_shape(d);
  if (operation != multiply) return transfer(d, shape, operation == store);
  // A fragment's registers do not depend on how it lay in memory.
  take_by_rows(d);
  take_by_rows(d);
  // With f16 factors it names only the types of D and C.
  Elements types{take_element(d), f16, f16, take_element(d)};
  if (types.c != f16 && types.c != f32) types = {types.d, types.c, take_element(d), take_element(d)};
  check_elements(d, types);
  if (!wmma_has(Role::a, types.a, shape)) d.refuse("its shape is not supported with these types");
  finish_product(d, tiled_product(types, shape, false));
}

/// Eight rows of eight 16-bit elements.
using Tile = std::array<std::array<uint16_t, 8>, 8>;

/// Each quad gets a row, or a column.
Lanes<uint32_t> to_register(const Tile& tile, bool transposed) {
  Lanes<uint32_t> words;
  if (!transposed) return std::bit_cast<Lanes<uint32_t>>(tile);
  for (uint32_t lane = 0; lane < warp_size; ++lane)
    words[lane] = tile[lane % 4 * 2][lane / 4] | uint32_t{tile[lane % 4 * 2 + 1][lane / 4]} << 16;
  return words;
}

/// The row of a tile whose address `lane` has.
uint8_t* row_of_tile(Warp& warp, const Op& op, Access& access, uint32_t lane) {
  if (static_cast<Space>(op.mode) == Space::generic && space_at(access.address(lane)) != Space::shared)
    warp.fault(lane, "ldmatrix and stmatrix need an address in shared memory");
  return access.at(lane);
}

/// The sources are the address and the members.
template <bool Transposed>
void run_load_tiles(Warp& warp, const Op& op) {
  if (!meet_whole_warp(warp, op.sources[1])) return;
  std::array<Tile, 4> tiles;
  Access access(warp, op, sizeof tiles[0][0], false);
  for (uint32_t lane = 0; lane < 8 * op.count; ++lane)
    std::memcpy(&tiles[lane / 8][lane % 8], row_of_tile(warp, op, access, lane), sizeof tiles[0][0]);
  for (uint32_t i = 0; i < op.count; ++i) warp.commit(op.results[i], to_register(tiles[i], Transposed));
}

/// The sources are the address, the members and Op::count tiles.
template <bool Transposed>
void run_store_tiles(Warp& warp, const Op& op) {
  if (!meet_whole_warp(warp, op.sources[1])) return;
  Access access(warp, op, sizeof(Tile::value_type), true);
  for (uint32_t i = 0; i < op.count; ++i) {
    const auto tile =
        std::bit_cast<Tile>(to_register(std::bit_cast<Tile>(warp.narrow(op.sources[2 + i])), Transposed));
    for (uint32_t row = 0; row < 8; ++row) store(row_of_tile(warp, op, access, 8 * i + row), tile[row]);
  }
}

void move_tiles(Decoder& d) {
  const bool stores = d.is("stmatrix");
  d.require_one_of({"m8n8"});
  d.take_type({types::b16});
  Op op =
      addressed(d, stores ? 0 : 1, d.take_one_of({"shared", "shared::cta"}) ? Space::shared : Space::generic);
  op.sources[1] = take_whole_warp(d);
  op.count = 1U << d.require_one_of({"x1", "x2", "x4"});
  const auto tiles = d.elements(d.operand(stores ? 1 : 0), op.count);
  if (stores) {
    op.run = d.take("trans") ? run_store_tiles<true> : run_store_tiles<false>;
    for (uint32_t i = 0; i < op.count; ++i) op.sources[2 + i] = d.read(tiles[i], types::b32).slot;
  } else {
    op.run = d.take("trans") ? run_load_tiles<true> : run_load_tiles<false>;
    for (uint32_t i = 0; i < op.count; ++i) op.results[i] = d.result_slot(tiles[i], types::b32);
  }
  d.emit(op);
}

void transpose_tile(Decoder& d) {
  for (const char* modifier : {"m8n8", "trans", "b16"}) d.require_one_of({modifier});
  const Handler run = [](Warp& warp, const Op& op) {
    if (meet_whole_warp(warp, op.sources[1]))
      warp.commit(op.results[0], to_register(std::bit_cast<Tile>(warp.narrow(op.sources[0])), true));
  };
  const Slot source = d.read(1, types::b32).slot;
  d.emit(Op{.run = run,
            .results = {d.result_slot(d.operand(0), types::b32)},
            .sources = {source, take_whole_warp(d)}});
}

}  // namespace

constinit const Definitions matrix_instructions = {{{"mma"}, multiply_accumulate},
                                                   {{"wmma"}, warp_matrix},
                                                   {{"ldmatrix", "stmatrix"}, move_tiles},
                                                   {{"movmatrix"}, transpose_tile}};

}  // namespace lockstep::engine::cpu
