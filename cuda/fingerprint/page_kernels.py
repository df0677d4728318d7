#!/usr/bin/env python3
"""Writes the PTX of the page kernels as C++ constants: page_kernels.py OUTPUT.

hash_pages computes XXH3-128, with the default secret and no seed, of exactly 64 KiB. XXH3 keeps eight
64-bit accumulators. It adds each 64-byte stripe to them, and scrambles them after each block of 16
stripes. The adding commutes, so all 64 blocks are summed at once and only the scrambling is serial.
Accumulators 2p and 2p + 1 feed only each other, so a thread takes one such pair of one block.

There are three modules, so that a program compiles only what it needs: the kernels for linear memory, the
same with surface loads added, and the sieve. Their structures are declared in page_kernels.h.

ZLUDA drops a kernel that has `name<N>` in a list of several names, so each has a line of its own.
"""

import sys
from pathlib import Path

PAGE = 65536
STRIPE = 64
STRIPES = 16
BLOCK = STRIPE * STRIPES
BLOCKS = PAGE // BLOCK
PAIRS = 4
THREADS = BLOCKS * PAIRS
RUNS = 8
# On a multiprocessor. Left to itself the assembler aims at eight, with too few registers for the loads of a
# block to overlap; at three they all do, and the kernel keeps up with a plain read.
BLOCKS_AT_ONCE = 3
GRANULE_BITS = 25
HANDLE_TAG = 0x4C53

# The constants of the XXH3 specification.
SECRET = bytes.fromhex(
    "b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671f"
    "cb79e64eccc0e578825ad07dccff7221b8084674f743248ee03590e6813a264c"
    "3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8"
    "a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364"
    "eac5ac8334d3ebc3c581a0fffa1363eb170ddd51b7f0da49d316552629d4689e"
    "2b16be587d47a1fc8ff8b8d17ad031ce45cb3a8f95160428afd7fbcabb4b407e"
)
PRIME32 = (0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D)
PRIME64 = (0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5)
AVALANCHE = 0x165667919E3779F9
INITIAL = (PRIME32[2], *PRIME64[:4], PRIME32[1], PRIME64[4], PRIME32[0])
MASK = 2**64 - 1


def secret_words(offset: int, count: int = 8) -> list[int]:
    return [int.from_bytes(SECRET[offset + 8 * i : offset + 8 * i + 8], "little") for i in range(count)]


# One table holds the secret, then aligned copies of its unaligned parts. These are byte offsets in it.
KEYS = [*secret_words(0, 24), *secret_words(121), *secret_words(11), *secret_words(117), *INITIAL]
SCRAMBLE_KEYS, LAST_STRIPE_KEYS, LOW_KEYS, HIGH_KEYS, INITIAL_VALUES = 128, 192, 256, 320, 384


def load_padded(label: str) -> str:
    return f"""
  // %data0 and %data1 = the 16 bytes at %page + %offset, at any alignment, with zeros from %size on.
  mov.u64 %data0, 0;
  mov.u64 %data1, 0;
  sub.s32 %left, %size, %offset;
  setp.le.s32 %p, %left, 0;
  @%p bra {label}_done;
  cvt.u64.u32 %from, %offset;
  add.u64 %from, %from, %page;
  setp.ge.s32 %p, %left, 16;
  and.pred %p, %p, %aligned;
  @!%p bra {label}_bytes;
  ld.global.v2.u64 {{%data0, %data1}}, [%from];
  bra {label}_done;
{label}_bytes:
  min.s32 %left, %left, 16;
{label}_byte:
  sub.s32 %left, %left, 1;
  cvt.u64.u32 %t, %left;
  add.u64 %t, %t, %from;
  ld.global.u8 %low, [%t];
  shr.u64 %t, %data0, 56;
  shl.b64 %data1, %data1, 8;
  or.b64 %data1, %data1, %t;
  cvt.u64.u32 %t, %low;
  shl.b64 %data0, %data0, 8;
  or.b64 %data0, %data0, %t;
  setp.gt.s32 %p, %left, 0;
  @%p bra {label}_byte;
{label}_done:"""


def read_page_span(at: str) -> str:
    return f"""
  ld.global.u64 %page, [{at}];
  ld.global.v2.u32 {{%size, %row_bytes}}, [{at}+8];
  and.b64 %t, %page, 15;
  setp.eq.u64 %aligned, %t, 0;"""


def locate_in_surface() -> str:
    return f"""
  // %x and %y = where %offset of the page lies in %surface.
  mov.b64 {{%low, %high}}, %page;
  cvt.u64.u32 %surface, %low;
  mad.lo.u32 %x, %high, {PAGE}, %offset;
  div.u32 %y, %x, %row_bytes;
  mul.lo.u32 %low, %y, %row_bytes;
  sub.u32 %x, %x, %low;"""


def load_from_surface(words: str) -> str:
    """Below the last row it gives zeros, which is the padding that the last page needs."""
    return f"\n  suld.b.2d.v2.b64.zero {words}, [%surface, {{%x, %y}}];"


NEXT_STRIPE_IN_SURFACE = f"""
  add.u32 %x, %x, {STRIPE};
  setp.ge.u32 %p, %x, %row_bytes;
  @%p sub.u32 %x, %x, %row_bytes;
  @%p add.u32 %y, %y, 1;"""


def accumulate(key0: str, key1: str, words: str = "%data", first: int = 0) -> str:
    """Each word adds itself to its neighbour's sum, and the product of its keyed halves to its own."""
    return "".join(
        f"""
  xor.b64 %t, {words}{first + lane}, {key};
  mov.b64 {{%low, %high}}, %t;
  mad.wide.u32 %sum{lane}, %low, %high, %sum{lane};
  add.u64 %sum{1 - lane}, %sum{1 - lane}, {words}{first + lane};"""
        for lane, key in enumerate((key0, key1))
    )


def sum_whole_block(*, from_surface: bool) -> str:
    """All loads come first, so that they overlap. Stripe s is keyed by words s and s + 1 from %keys."""
    text = ""
    for stripe in range(STRIPES):
        words = f"{{%word{2 * stripe}, %word{2 * stripe + 1}}}"
        if from_surface:
            text += load_from_surface(words) + NEXT_STRIPE_IN_SURFACE
        else:
            text += f"\n  ld.global.v2.u64 {words}, [%from+{stripe * STRIPE}];"
    text += "\n  ld.global.u64 %key0, [%keys];"
    for stripe in range(STRIPES - 1):
        first, second = f"%key{stripe % 2}", f"%key{1 - stripe % 2}"
        text += f"""
  ld.global.u64 {second}, [%keys+{8 * stripe + 8}];{accumulate(first, second, "%word", 2 * stripe)}"""
    return f"""{text}
  ld.global.u64 %key0, [%last_keys];
  ld.global.u64 %key1, [%last_keys+8];{accumulate("%key0", "%key1", "%word", 2 * STRIPES - 2)}"""


def if_surface(label: str, work: str, then: str) -> str:
    return f"""
  setp.eq.u32 %p, %row_bytes, 0;
  @%p bra {label};{locate_in_surface()}{work}
  bra {then};
{label}:"""


def find_slot() -> str:
    """The last run that starts at or before this thread block says how far its slot lies ahead."""
    steps = "".join(
        f"""
  ld.param.v2.u32 {{%low, %high}}, [runs+{8 * run}];
  setp.ge.u32 %p, %index, %low;
  selp.u32 %left, %high, %left, %p;"""
        for run in range(RUNS)
    )
    return f"\n  mov.u32 %left, 0;{steps}\n  add.u32 %index, %index, %left;"


def add_block_sums() -> str:
    return """
  ld.shared.v2.u64 {%data0, %data1}, [%at];
  add.u64 %sum0, %sum0, %data0;
  add.u64 %sum1, %sum1, %data1;"""


def scramble(lane: int) -> str:
    return f"""
  shr.u64 %t, %sum{lane}, 47;
  xor.b64 %sum{lane}, %sum{lane}, %t;
  xor.b64 %sum{lane}, %sum{lane}, %key{lane};
  mul.lo.u64 %sum{lane}, %sum{lane}, {PRIME32[0]:#x};"""


def fold_pair(into: str, keys: int) -> str:
    """The two halves of the 128-bit product of the keyed accumulators, xored."""
    return f"""
  ld.global.v2.u64 {{%key0, %key1}}, [%keys+{keys}];
  xor.b64 %key0, %key0, %sum0;
  xor.b64 %key1, %key1, %sum1;
  mul.lo.u64 %t, %key0, %key1;
  mul.hi.u64 {into}, %key0, %key1;
  xor.b64 {into}, {into}, %t;"""


def avalanche(lane: int) -> str:
    return f"""
  shr.u64 %t, %sum{lane}, 37;
  xor.b64 %sum{lane}, %sum{lane}, %t;
  mul.lo.u64 %sum{lane}, %sum{lane}, {AVALANCHE:#x};
  shr.u64 %t, %sum{lane}, 32;
  xor.b64 %sum{lane}, %sum{lane}, %t;"""


def merge_pairs() -> str:
    return "".join(f"{add_block_sums()}\n  add.u32 %at, %at, 16;" for _ in range(PAIRS))


REGISTERS = """
  .reg .pred %p, %aligned;
  .reg .b32 %thread, %index, %size, %offset, %left, %low, %high, %row_bytes, %x, %y;
  .reg .b64 %page, %surface, %from, %t, %data0, %data1;"""

HEAD = """.version 6.0
.target sm_52
.address_size 64
"""


def page_kernels(*, surfaces: bool) -> str:
    sum_surface = if_surface("linear", sum_whole_block(from_surface=True), "summed") if surfaces else ""
    load_chunk = if_surface("linear", load_from_surface("{%data0, %data1}"), "chunk_done") if surfaces else ""
    return f"""{HEAD}
.global .align 16 .u64 keys[{len(KEYS)}] = {{{", ".join(f"{key:#x}" for key in KEYS)}}};

// One thread block for each PageSlot of the runs. A hash that is not its slot's is stored there, and at the
// slot's index in `hashes`, and that byte of `changed` is set.
.visible .entry hash_pages(.param .u64 slots, .param .u64 hashes, .param .u64 changed,
                           .param .align 8 .b8 runs[{8 * RUNS}])
.maxntid {THREADS}, 1, 1
.minnctapersm {BLOCKS_AT_ONCE}
{{{REGISTERS}
  .reg .b32 %block, %pair_offset, %end, %at;
  .reg .b64 %slot, %keys, %last_keys, %key_at, %key0, %key1, %sum0, %sum1;
  .reg .b64 %word<{2 * STRIPES}>;
  .shared .align 16 .b8 sums[{THREADS * 16}];

  mov.u32 %thread, %tid.x;
  mov.u32 %index, %ctaid.x;{find_slot()}
  ld.param.u64 %slot, [slots];
  mad.wide.u32 %slot, %index, 32, %slot;{read_page_span("%slot")}
  setp.eq.u32 %p, %size, 0;
  @%p bra done;

  shr.u32 %block, %thread, 2;
  and.b32 %pair_offset, %thread, 3;
  shl.b32 %pair_offset, %pair_offset, 4;
  mad.lo.u32 %offset, %block, {BLOCK}, %pair_offset;
  mov.u64 %keys, keys;
  cvt.u64.u32 %t, %pair_offset;
  add.u64 %keys, %keys, %t;
  // The very last stripe has keys of its own.
  setp.eq.u32 %p, %block, {BLOCKS - 1};
  selp.u64 %t, {LAST_STRIPE_KEYS}, {8 * (STRIPES - 1)}, %p;
  add.u64 %last_keys, %keys, %t;
  mov.u64 %sum0, 0;
  mov.u64 %sum1, 0;{sum_surface}

  mad.lo.u32 %end, %block, {BLOCK}, {BLOCK};
  setp.le.u32 %p, %end, %size;
  and.pred %p, %p, %aligned;
  @!%p bra ragged_block;
  cvt.u64.u32 %from, %offset;
  add.u64 %from, %from, %page;{sum_whole_block(from_surface=False)}
  bra summed;

ragged_block:
  mov.u64 %key_at, %keys;
ragged_stripe:{load_padded("stripe")}
  add.u32 %offset, %offset, {STRIPE};
  setp.ge.u32 %p, %offset, %end;
  selp.u64 %key_at, %last_keys, %key_at, %p;
  ld.global.u64 %key0, [%key_at];
  ld.global.u64 %key1, [%key_at+8];{accumulate("%key0", "%key1")}
  add.u64 %key_at, %key_at, 8;
  @!%p bra ragged_stripe;

summed:
  mov.u32 %at, sums;
  mad.lo.u32 %at, %thread, 16, %at;
  st.shared.v2.u64 [%at], {{%sum0, %sum1}};
  bar.sync 0;

  // One thread for each pair walks the blocks in order. The last block is not scrambled.
  setp.ge.u32 %p, %thread, {PAIRS};
  @%p bra folded;
  ld.global.v2.u64 {{%sum0, %sum1}}, [%keys+{INITIAL_VALUES}];
  ld.global.v2.u64 {{%key0, %key1}}, [%keys+{SCRAMBLE_KEYS}];
  mov.u32 %block, 0;
next_block:{add_block_sums()}{scramble(0)}{scramble(1)}
  add.u32 %at, %at, {PAIRS * 16};
  add.u32 %block, %block, 1;
  setp.lt.u32 %p, %block, {BLOCKS - 1};
  @%p bra next_block;{add_block_sums()}{fold_pair("%data0", LOW_KEYS)}{fold_pair("%data1", HIGH_KEYS)}
  st.shared.v2.u64 [%at], {{%data0, %data1}};
folded:
  bar.sync 0;

  // Thread 0 adds up the folded pairs: %sum0 becomes the low half of the hash, %sum1 the high.
  setp.ne.u32 %p, %thread, 0;
  @%p bra done;
  mov.u64 %sum0, {PAGE * PRIME64[0] & MASK:#x};
  mov.u64 %sum1, {~(PAGE * PRIME64[1]) & MASK:#x};{merge_pairs()}{avalanche(0)}{avalanche(1)}

  ld.global.v2.u64 {{%data0, %data1}}, [%slot+16];
  xor.b64 %data0, %data0, %sum0;
  xor.b64 %data1, %data1, %sum1;
  or.b64 %t, %data0, %data1;
  setp.eq.u64 %p, %t, 0;
  @%p bra done;
  st.global.v2.u64 [%slot+16], {{%sum0, %sum1}};
  ld.param.u64 %t, [hashes];
  mad.wide.u32 %t, %index, 16, %t;
  st.global.v2.u64 [%t], {{%sum0, %sum1}};
  ld.param.u64 %t, [changed];
  mad.wide.u32 %t, %index, 1, %t;
  mov.u32 %low, 1;
  st.global.u8 [%t], %low;
done:
  ret;
}}

// Thread block i copies the page that PageSpan i names, padded with zeros, to page i of `pages`.
.visible .entry gather_pages(.param .u64 spans, .param .u64 pages)
{{{REGISTERS}
  .reg .b64 %span, %to;

  mov.u32 %thread, %tid.x;
  mov.u32 %index, %ctaid.x;
  ld.param.u64 %span, [spans];
  mad.wide.u32 %span, %index, 16, %span;{read_page_span("%span")}
  shl.b32 %offset, %thread, 4;
  ld.param.u64 %to, [pages];
  mad.wide.u32 %to, %index, {PAGE}, %to;
  mad.wide.u32 %to, %thread, 16, %to;
next_chunk:{load_chunk}{load_padded("chunk")}
  st.global.v2.u64 [%to], {{%data0, %data1}};
  add.u64 %to, %to, {THREADS * 16};
  add.u32 %offset, %offset, {THREADS * 16};
  setp.lt.u32 %p, %offset, {PAGE};
  @%p bra next_chunk;
  ret;
}}
"""


def sift_word(nth: int) -> str:
    label, low, high = f"sifted{nth}", f"%half{nth}", f"%half{nth + 1}"
    return f"""
  shr.u32 %left, {high}, 16;
  setp.eq.u32 %p, %left, {HANDLE_TAG:#x};
  sub.u32 %left, {low}, 1;
  setp.lt.and.u32 %p, %left, %handles, %p;
  @%p bra found;
  mov.b64 %from, {{{low}, {high}}};
  sub.u64 %t, %from, %lowest;
  setp.ge.u64 %p, %t, %spread;
  @%p bra {label};
  shr.u64 %t, %from, {GRANULE_BITS + 3};
  add.u64 %t, %t, %granules;
  ld.global.u8 %left, [%t];
  shr.u32 %low, {low}, {GRANULE_BITS};
  and.b32 %low, %low, 7;
  shr.u32 %left, %left, %low;
  and.b32 %left, %left, 1;
  setp.ne.u32 %p, %left, 0;
  @%p bra found;
{label}:"""


SIEVE = f"""{HEAD}
// Thread block i sets byte i of `flags` if a word in the page of PageSpan i, at a multiple of four bytes,
// is a tagged handle from 1 to `handles`, or an address within `spread` of `lowest` whose bit in `granules`
// is set.
.visible .entry sift_pages(.param .u64 spans, .param .u64 flags, .param .u64 granules, .param .u64 lowest,
                           .param .u64 spread, .param .u32 handles)
{{{REGISTERS}
  .reg .b32 %handles;
  .reg .b32 %half<5>;
  .reg .b64 %span, %granules, %lowest, %spread;

  mov.u32 %thread, %tid.x;
  mov.u32 %index, %ctaid.x;
  ld.param.u64 %granules, [granules];
  ld.param.u64 %lowest, [lowest];
  ld.param.u64 %spread, [spread];
  ld.param.u32 %handles, [handles];
  ld.param.u64 %span, [spans];
  mad.wide.u32 %span, %index, 16, %span;{read_page_span("%span")}
  shl.b32 %offset, %thread, 4;
next_chunk:{load_padded("chunk")}
  mov.b64 {{%half0, %half1}}, %data0;
  mov.b64 {{%half2, %half3}}, %data1;
  add.u32 %offset, %offset, 16;{load_padded("beyond")}
  cvt.u32.u64 %half4, %data0;{"".join(map(sift_word, range(4)))}
  add.u32 %offset, %offset, {(THREADS - 1) * 16};
  setp.lt.u32 %p, %offset, %size;
  @%p bra next_chunk;
  ret;
found:
  ld.param.u64 %t, [flags];
  mad.wide.u32 %t, %index, 1, %t;
  mov.u32 %low, 1;
  st.global.u8 [%t], %low;
  ret;
}}
"""

if __name__ == "__main__":
    output = Path(sys.argv[1])
    output.parent.mkdir(parents=True, exist_ok=True)
    numbers = {
        "threads_per_page": THREADS,
        "runs_per_launch": RUNS,
        "sieve_granule_bits": GRANULE_BITS,
        "sieve_handle_tag": HANDLE_TAG,
    }
    modules = {"linear": page_kernels(surfaces=False), "surface": page_kernels(surfaces=True), "sieve": SIEVE}
    lines = [f"constexpr unsigned {name} = {value};" for name, value in numbers.items()]
    lines += [f'constexpr std::string_view {name}_ptx = R"ptx({ptx})ptx";' for name, ptx in modules.items()]
    output.write_text("\n".join([*lines, ""]))
