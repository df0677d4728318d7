// The kernels that hash pages on the device. embed_kernels.py puts XXH3's constants before this text, and
// hiprtc compiles both when the engine starts. It is valid CUDA too, for the tests' mock and the benchmark.
//
// Threads exchange values only through shared memory, between barriers, so the wave size does not matter.

using u8 = unsigned char;
using u32 = unsigned;
using u64 = unsigned long long;

/// DeviceRun in device_hasher.h.
struct Run {
  const u8* start;
  u64 size;
  u64 first_page;
};

/// Two neighbouring words of a stripe, their two accumulators, or a hash.
struct alignas(16) Pair {
  u64 low;
  u64 high;
};

__device__ inline Pair operator+(Pair a, Pair b) {
  return {a.low + b.low, a.high + b.high};
}

/// The pair of keys at a byte offset in the table.
__device__ inline Pair keys_at(u32 offset) {
  return {KEYS[offset / 8], KEYS[offset / 8 + 1]};
}

/// At any alignment, with zeros from `size` on.
__device__ inline u64 load_padded(const u8* page, u32 size, u32 offset) {
  u64 word = 0;
  for (u32 i = 0; i < 8 && offset + i < size; ++i) word |= u64{page[offset + i]} << 8 * i;
  return word;
}

__device__ inline u64 multiply_halves(u64 word) {
  return (word & 0xffffffff) * (word >> 32);
}

/// Each word adds itself to its neighbour's sum, and the product of its keyed halves to its own.
__device__ inline Pair mix(Pair words, Pair keys) {
  return {words.high + multiply_halves(words.low ^ keys.low),
          words.low + multiply_halves(words.high ^ keys.high)};
}

__device__ inline Pair stripe_keys(u32 block, u32 stripe, u32 pair) {
  const bool ends_page = block == BLOCKS - 1 && stripe == STRIPES - 1;
  return keys_at((ends_page ? LAST_STRIPE_KEYS : 8 * stripe) + sizeof(Pair) * pair);
}

/// What the stripes of one block add to one pair of accumulators.
__device__ inline Pair sum_block(const u8* page, u32 size, u32 block, u32 pair) {
  const u32 start = block * BLOCK + pair * sizeof(Pair);
  Pair sum{};
  if (reinterpret_cast<u64>(page) % sizeof(Pair) == 0 && (block + 1) * BLOCK <= size) {
    // All loads come first, so that they overlap.
    Pair words[STRIPES];
#pragma unroll
    for (u32 i = 0; i < STRIPES; ++i) words[i] = reinterpret_cast<const Pair*>(page + start)[i * PAIRS];
#pragma unroll
    for (u32 i = 0; i < STRIPES; ++i) sum = sum + mix(words[i], stripe_keys(block, i, pair));
    return sum;
  }
#pragma unroll 1
  for (u32 i = 0, at = start; i < STRIPES; ++i, at += STRIPE) {
    const Pair words{load_padded(page, size, at), load_padded(page, size, at + 8)};
    sum = sum + mix(words, stripe_keys(block, i, pair));
  }
  return sum;
}

__device__ inline u64 scramble(u64 sum, u64 key) {
  return (sum ^ sum >> 47 ^ key) * SCRAMBLE_PRIME;
}

/// The two halves of the 128-bit product of the keyed accumulators, xored.
__device__ inline u64 fold(Pair sums, Pair keys) {
  const u64 a = sums.low ^ keys.low;
  const u64 b = sums.high ^ keys.high;
  return a * b ^ __umul64hi(a, b);
}

__device__ inline u64 avalanche(u64 sum) {
  sum = (sum ^ sum >> 37) * AVALANCHE;
  return sum ^ sum >> 32;
}

/// The last run that starts at or before `page`.
__device__ inline Run find_run(const Run* runs, u32 count, u32 page) {
  while (count > 1) {
    const u32 half = count / 2;
    if (runs[half].first_page <= page) runs += half;
    count -= half;
  }
  return *runs;
}

/// Thread block i stores the XXH3-128 of page i of the runs, padded with zeros, in hashes[i].
///
/// XXH3 adds each stripe to eight accumulators, and scrambles them after each block of stripes but the last.
/// The adding commutes, so a thread sums one pair of accumulators of one block, and only the rest is serial.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    hash_pages(const Run* runs, u32 count, Pair* hashes) {
  __shared__ Pair sums[THREADS];
  const u32 thread = threadIdx.x;
  const Run run = find_run(runs, count, blockIdx.x);
  const u64 offset = (blockIdx.x - run.first_page) * PAGE;
  const u32 size = run.size - offset < PAGE ? run.size - offset : PAGE;
  sums[thread] = sum_block(run.start + offset, size, thread / PAIRS, thread % PAIRS);
  __syncthreads();

  if (thread < PAIRS) {
    const u32 place = thread * sizeof(Pair);
    const Pair keys = keys_at(SCRAMBLE_KEYS + place);
    Pair sum = keys_at(INITIAL_VALUES + place) + sums[thread];
    for (u32 block = 1; block < BLOCKS; ++block)
      sum = Pair{scramble(sum.low, keys.low), scramble(sum.high, keys.high)} + sums[block * PAIRS + thread];
    sums[thread] = {fold(sum, keys_at(LOW_KEYS + place)), fold(sum, keys_at(HIGH_KEYS + place))};
  }
  __syncthreads();

  if (thread == 0) {
    Pair sum{LOW_START, HIGH_START};
    for (u32 pair = 0; pair < PAIRS; ++pair) sum = sum + sums[pair];
    hashes[blockIdx.x] = {avalanche(sum.low), avalanche(sum.high)};
  }
}

struct alignas(16) FourFloats {
  u32 bits[4];
};

/// narrow() of backing.h, for one texel in each thread. Adds the number of stray texels to `strays`.
extern "C" __global__ void __launch_bounds__(THREADS)
    narrow_texels(const FourFloats* floats, u32* texels, u64 count, u64* strays) {
  constexpr u32 slack_in_ulps = 2;
  const u64 index = u64{blockIdx.x} * THREADS + threadIdx.x;
  if (index >= count) return;
  const FourFloats words = floats[index];
  u32 texel = 0;
  bool is_stray = false;
#pragma unroll
  for (u32 channel = 0; channel < 4; ++channel) {
    const u32 word = words.bits[channel];
    const float value = __uint_as_float(word);
    const float largest = channel == 3 ? 3 : 1023;
    const u32 code = value > 0 ? static_cast<u32>((value < 1 ? value : 1) * largest + 0.5F) : 0;
    const u32 exact = __float_as_uint(static_cast<float>(code) / largest);
    is_stray |= code == 0 ? word << 1 != 0 : word - exact + slack_in_ulps > 2 * slack_in_ulps;
    texel |= code << 10 * channel;
  }
  texels[index] = texel;
  if (is_stray) atomicAdd(strays, u64{1});
}
