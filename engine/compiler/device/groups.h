#pragma once

// Cooperative groups: the block, the grid, tiles within a warp, and the lanes that are together.

#ifndef __HIPCC_RTC__
namespace cooperative_groups {
namespace __detail {

inline unsigned rank_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

inline unsigned block_size() {
  return blockDim.x * blockDim.y * blockDim.z;
}

inline unsigned lane() {
  return rank_in_block() % 32;
}

/// The lanes of this thread's tile.
inline unsigned tile_mask(unsigned size) {
  return ~0u >> (32 - size) << (lane() & -size);
}

template <class _T, class _Shuffle>
_T by_words(_T value, _Shuffle shuffle) {
  unsigned words[(sizeof(_T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(_T));
  for (unsigned& word : words) word = shuffle(word);
  memcpy(&value, words, sizeof(_T));
  return value;
}

/// Counts arrivals at the grid's barrier. Its top bit flips when all are there, which leaves the rest zero.
template <class>
__device__ unsigned arrivals;

}  // namespace __detail

/// Some lanes of a warp, or with no mask the whole block.
class thread_group {
 public:
  explicit thread_group(unsigned mask) : mask_(mask) {}

  unsigned size() const { return mask_ == 0 ? __detail::block_size() : __popc(mask_); }
  unsigned num_threads() const { return size(); }
  unsigned thread_rank() const {
    return mask_ == 0 ? __detail::rank_in_block() : __popc(mask_ & ((1u << __detail::lane()) - 1));
  }
  bool is_valid() const { return true; }
  void sync() const { mask_ == 0 ? __syncthreads() : (__syncwarp)(mask_); }

 protected:
  unsigned mask_;
};

class thread_block : public thread_group {
 public:
  thread_block() : thread_group(0) {}

  static unsigned size() { return __detail::block_size(); }
  static unsigned num_threads() { return size(); }
  static unsigned thread_rank() { return __detail::rank_in_block(); }
  static void sync() { __syncthreads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

class grid_group {
 public:
  static size_t num_blocks() { return size_t{gridDim.x} * gridDim.y * gridDim.z; }
  static size_t block_rank() {
    return (size_t{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static size_t size() { return num_blocks() * thread_block::size(); }
  static size_t num_threads() { return size(); }
  static size_t thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
  static bool is_valid() { return true; }

  template <class _T = void>
  static void sync() {
    __syncthreads();
    if (thread_block::thread_rank() == 0) {
      __threadfence();
      unsigned* const count = &__detail::arrivals<_T>;
      const unsigned old = atomicAdd(count, block_rank() == 0 ? 0x80000001u - unsigned(num_blocks()) : 1u);
      while ((old ^ *static_cast<volatile unsigned*>(count)) >> 31 == 0) continue;
      __threadfence();
    }
    __syncthreads();
  }
};

/// Lanes of one warp. Ranks count those lanes alone.
class coalesced_group : public thread_group {
 public:
  using thread_group::thread_group;

  int any(int vote) const { return (__any_sync)(mask_, vote); }
  int all(int vote) const { return (__all_sync)(mask_, vote); }

  template <class _T>
  _T shfl(_T value, unsigned rank) const {
    const int source = __fns(mask_, 0, rank % size() + 1);
    return __detail::by_words(value, [&](unsigned word) { return (__shfl_sync)(mask_, word, source); });
  }
  template <class _T>
  _T shfl_up(_T value, unsigned distance) const {
    return shfl(value, thread_rank() - (distance <= thread_rank() ? distance : 0));
  }
  template <class _T>
  _T shfl_down(_T value, unsigned distance) const {
    return shfl(value, thread_rank() + (thread_rank() + distance < size() ? distance : 0));
  }
};

template <unsigned _Size, class _Parent = void>
class thread_block_tile : public coalesced_group {
 public:
  explicit thread_block_tile(unsigned parent_size)
      : coalesced_group(__detail::tile_mask(_Size)), parent_size_(parent_size) {
    if constexpr (_Size > 32) __LOCKSTEP_NEEDS("a tile of over 32 threads");
  }
  template <class _Other>
  thread_block_tile(const thread_block_tile<_Size, _Other>& other)
      : thread_block_tile(other.meta_group_size() * _Size) {}

  static constexpr unsigned size() { return _Size; }
  static constexpr unsigned num_threads() { return _Size; }
  static unsigned thread_rank() { return __detail::lane() % _Size; }
  unsigned meta_group_rank() const { return __detail::rank_in_block() % parent_size_ / _Size; }
  unsigned meta_group_size() const { return (parent_size_ + _Size - 1) / _Size; }

  auto ballot(int vote) const { return __ballot_sync(mask_, vote) >> (__detail::lane() & -_Size); }

#define __LOCKSTEP_SHUFFLE(name)                                                                            \
  template <class _T>                                                                                       \
  _T name(_T value, unsigned other) const {                                                                 \
    return __detail::by_words(value,                                                                        \
                              [&](unsigned word) { return (__##name##_sync)(mask_, word, other, _Size); }); \
  }
  __LOCKSTEP_SHUFFLE(shfl)
  __LOCKSTEP_SHUFFLE(shfl_up)
  __LOCKSTEP_SHUFFLE(shfl_down)
  __LOCKSTEP_SHUFFLE(shfl_xor)
#undef __LOCKSTEP_SHUFFLE

 private:
  unsigned parent_size_;
};

// clang-format off
inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
inline thread_group tiled_partition(const thread_group&, unsigned size) {
  return thread_group(__detail::tile_mask(size));
}
template <unsigned _Size, class _Parent>
thread_block_tile<_Size, _Parent> tiled_partition(const _Parent& parent) {
  return thread_block_tile<_Size, _Parent>(parent.size());
}

template <class _Group> void sync(const _Group& group) { group.sync(); }
template <class _Group> auto group_size(const _Group& group) { return group.size(); }
template <class _Group> auto thread_rank(const _Group& group) { return group.thread_rank(); }

template <class _T> struct plus { _T operator()(_T a, _T b) const { return a + b; } };
template <class _T> struct less { _T operator()(_T a, _T b) const { return b < a ? b : a; } };
template <class _T> struct greater { _T operator()(_T a, _T b) const { return a < b ? b : a; } };
template <class _T> struct bit_and { _T operator()(_T a, _T b) const { return a & b; } };
template <class _T> struct bit_or { _T operator()(_T a, _T b) const { return a | b; } };
template <class _T> struct bit_xor { _T operator()(_T a, _T b) const { return a ^ b; } };
// clang-format on

template <unsigned _Size, class _Parent, class _T, class _Operation>
_T reduce(const thread_block_tile<_Size, _Parent>& tile, _T value, _Operation operation) {
  for (unsigned bit = _Size / 2; bit > 0; bit /= 2) value = operation(value, tile.shfl_xor(value, bit));
  return value;
}

}  // namespace cooperative_groups
#endif
