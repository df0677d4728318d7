#include <array>
#include <string_view>

#include "tests/cpu/conformance/case.h"

namespace lockstep::test {
namespace {

// A register's letter says what it holds: p a predicate; s, r, l integers of 16, 32, 64 bits; h, f, d
// floats of those sizes; x two halves. Number 0 is the result, and 1 to 3 are inputs.
// "(a|b)" stands for one case with each choice.
constexpr std::array patterns{
    "(add|sub|mul.lo|mul.hi|min|max|div|rem).(u|s)16 %s0, %s1, %s2;",
    "(add|sub|mul.lo|mul.hi|min|max|div|rem|mul24.lo|mul24.hi).(u|s)32 %r0, %r1, %r2;",
    "(add|sub|mul.lo|mul.hi|min|max|div|rem).(u|s)64 %l0, %l1, %l2;",
    "(add|sub).sat.s32 %r0, %r1, %r2;",
    "(mad.lo|mad.hi|mad24.lo|sad).(u|s)32 %r0, %r1, %r2, %r3;",
    "mad.(lo|hi).(u|s)64 %l0, %l1, %l2, %l3;",
    "mul.wide.(u|s)16 %r0, %s1, %s2;",
    "mad.wide.(u|s)32 %l0, %r1, %r2, %l3;",
    "(abs.s|neg.s|not.b|cnot.b|popc.b|clz.b|brev.b|bfind.u|bfind.s|bfind.shiftamt.u)32 %r0, %r1;",
    "(abs.s|neg.s|not.b|brev.b)64 %l0, %l1;",
    "(popc.b|clz.b|bfind.s)64 %r0, %l1;",
    "(and.b|or.b|xor.b|shl.b|shr.u|shr.s)32 %r0, %r1, %r2;",
    "(shl.b|shr.u|shr.s)16 %s0, %s1, %r2;",
    "(shl.b|shr.u|shr.s)64 %l0, %l1, %r2;",
    "(shf.l.wrap|shf.l.clamp|shf.r.wrap|shf.r.clamp|prmt).b32 %r0, %r1, %r2, %r3;",
    "lop3.b32 %r0, %r1, %r2, %r3, (0x96|0x1b|0xe8);",
    "bfe.(u|s)32 %r0, %r1, %r2, %r3;",
    "and.b32 %r2, %r2, 127; and.b32 %r3, %r3, 127; bfe.(u|s)64 %l0, %l1, %r2, %r3;",
    "bfi.b32 %r0, %f1, %r1, %r2, %r3;",
    "and.b32 %r2, %r2, 127; and.b32 %r3, %r3, 127; bfi.b64 %l0, %d1, %l1, %r2, %r3;",
    "(dp4a|dp2a.lo|dp2a.hi).(u32.u32|s32.u32|s32.s32) %r0, %r1, %r2, %r3;",
    "setp.(eq.b|lt.s|ge.s|le.u|hi.u)32 %p0, %r1, %r2;",
    "setp.(ne.s|gt.s|lo.u)64 %p0, %l1, %l2;",
    "setp.lt.(and|or|xor).s16 %p0, %s1, %s2, !%p3;",
    "setp.(eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan|eq.ftz).f32 %p0, %f1, %f2;",
    "setp.(lt|neu).f64 %p0, %d1, %d2;",
    "setp.(lt|neu|eq.ftz).f16 %p0, %h1, %h2;",
    "set.(lt|geu).(u32|f32).f32 %r0, %f1, %f2;",
    "set.(lt|neu).(u32|f16x2).f16x2 %r0, %x1, %x2;",
    "(and|or|xor).pred %p0, %p1, %p2;",
    "selp.b64 %l0, %l1, %l2, %p3;",
    "(add|sub|mul).(rn|rz|rm|rp|rn.ftz|rn.sat).f32 %f0, %f1, %f2;",
    "div.(rn|rz|rm|rp|rn.ftz).f32 %f0, %f1, %f2;",
    "fma.(rn|rz|rm|rp|rn.ftz|rz.ftz|rn.sat).f32 %f0, %f1, %f2, %f3;",
    "(sqrt|rcp).(rn|rz|rp|rn.ftz).f32 %f0, %f1;",
    "(min|max)(|.ftz|.NaN).f32 %f0, %f1, %f2;",
    "(abs|neg)(|.ftz).f32 %f0, %f1;",
    "copysign.f32 %f0, %f1, %f2;",
    "testp.(finite|infinite|number|notanumber|normal|subnormal).f32 %p0, %f1;",
    "(add.rn|add.rm|sub.rn|mul.rn|mul.rp|div.rn|div.rz|min|max|copysign).f64 %d0, %d1, %d2;",
    "fma.(rn|rz).f64 %d0, %d1, %d2, %d3;",
    "(sqrt.rn|rcp.rn|abs|neg).f64 %d0, %d1;",
    "(add|sub|mul).(rn|rn.ftz|rn.sat).f16 %h0, %h1, %h2;",
    "(add.rn|sub.rn|mul.rn|mul.rn.sat|min|max|max.NaN|min.ftz).f16x2 %x0, %x1, %x2;",
    "fma.rn(|.ftz|.sat|.relu).f16x2 %x0, %x1, %x2, %x3;",
    "(abs|neg)(|.ftz).f16x2 %x0, %x1;",
    "(abs|neg).f16 %h0, %h1;",
    "cvt(|.sat).(u8|s8|u16|s16).(u|s)32 %r0, %r1;",
    "cvt.(u32.u8|s32.s8|u32.s16|sat.u32.s32|sat.s32.u32) %r0, %r1;",
    "cvt.(u|s)64.(u|s)32 %l0, %r1;",
    "cvt(|.sat).(u|s)32.(u|s)64 %r0, %l1;",
    "cvt.(rn|rz|rm|rp).f32.(u|s)32 %f0, %r1;",
    "cvt.(rn|rz|rp).f32.(u|s)64 %f0, %l1;",
    "cvt.(rn|rm).f64.(u|s)64 %d0, %l1;",
    "cvt.(rn|rz).f16.(u|s)32 %h0, %r1;",
    "cvt.(rni|rzi|rmi|rpi|rpi.ftz).(u32|s32|f32).f32 %r0, %f1;",
    "cvt.(rni|rzi).(u8|s8|u16|s16).f32 %r0, %f1;",
    "cvt.(rni|rzi).(u|s)64.f32 %l0, %f1;",
    "cvt.(rni|rmi).(u16|s16|u32|s32).f64 %r0, %d1;",
    "cvt.(rni|rzi|rpi).(u64|s64|f64).f64 %l0, %d1;",
    "cvt.(rni|rzi).(u16|s16|f16).f16 %s0, %h1;",
    "cvt.rzi.s32.f16 %r0, %h1;",
    "cvt.rzi.s64.f16 %l0, %h1;",
    "cvt.(sat|ftz|ftz.sat).f32.f32 %f0, %f1;",
    "cvt.(rn|rz|rm|rp|rn.ftz|rp.ftz|rn.sat|rn.relu).f16.f32 %h0, %f1;",
    "cvt.(rn|rz|rn.relu).f16x2.f32 %x0, %f1, %f2;",
    "cvt.(rn|rz).f16.f64 %h0, %d1;",
    "cvt.(rn|rz|rm|rp|rn.ftz|rn.sat).f32.f64 %f0, %d1;",
    "cvt(|.ftz|.sat).f32.f16 %f0, %h1;",
    "cvt(|.ftz).f64.f32 %d0, %f1;",
    "cvt.f64.f16 %d0, %h1;",
    // Results within a few steps of the smallest normal.
    "and.b32 %f1, %f1, 0x80000fff; or.b32 %f1, %f1, 0x00800000; and.b32 %f2, %f1, 0xfff; mad.lo.s32 %f2, "
    "%f2, -2, 0x3f800000; "
    "(mul.rn.ftz.f32 %f0, %f1, %f2|mul.rp.ftz.f32 %f0, %f1, %f2|fma.rn.ftz.f32 %f0, %f1, %f2, 0f00000000);",
    "and.b32 %x1, %x1, 0x803f803f; and.b32 %x2, %x1, 0x3f003f; or.b32 %x1, %x1, 0x04000400; mad.lo.s32 %x2, "
    "%x2, -2, 0x3c003c00; mul.rn.ftz.f16x2 %x0, %x1, %x2;",
    "and.b64 %d1, %d1, 0x3fffffff; or.b64 %d1, %d1, 0x380fffffc0000000; cvt.(rn|rp).ftz.f32.f64 %f0, %d1;",
    "st.b64 [%out], %d1; red.global.add.f64 [%out], %d2; ld.b64 %d0, [%out];",
    ".shared .b32 sums[128]; mov.u32 %r5, sums; mov.u32 %r6, %tid.x; mad.lo.u32 %r5, %r6, 4, %r5; "
    "st.shared.b32 [%r5], %f1; red.shared.add.f32 [%r5], %f2; ld.shared.b32 %f0, [%r5];",
    "bfe.(u|s)64 %l0, %l1, %r2, %r3;",
    "bfi.b64 %l0, %d1, %l1, %r2, %r3;",
    "cvt.(rni|rzi).(u8|s8).f64 %r0, %d1;",
    "cvt.rzi.(u8|s8|u32).f16 %r0, %h1;",
    "cvt.(sat.f16.f16|f16.f16) %h0, %h1;",
    "cvt.(sat|rni.sat).f64.f64 %d0, %d1;",
    "cvt.f32.f32 %f0, %f1;",
    "shfl.sync.(up|down|bfly|idx).b32 %r0, %r1, %r2, (0|31|0x181f|0x1800), -1;",
    "vote.sync.ballot.b32 %r0, (%p1|!%p1), -1;",
    "setp.ne.u32 %p1, %r1, 1; vote.sync.(all|any|uni).pred %p0, %p1, -1;",
    "st.b32 [%out], %r1; atom.global.(add.u|min.s|max.u|inc.u|dec.u|xor.b|exch.b)32 %r3, [%out], %r2; "
    "ld.b32 %r0, [%out];",
    "st.b32 [%out], %f1; red.global.add.f32 [%out], %f2; ld.b32 %f0, [%out];",
};

constexpr uint32_t threads = 2048;
constexpr std::string_view letters = "dlfxrhsp";
constexpr std::array widths{64, 64, 32, 32, 32, 16, 16, 32};

void expand(const std::string& pattern, std::vector<std::string>& into) {
  const size_t open = pattern.find('(');
  if (open == std::string::npos) return into.push_back(pattern);
  const size_t close = pattern.find(')');
  for (size_t start = open + 1; start <= close;) {
    const size_t end = std::min(pattern.find('|', start), close);
    expand(pattern.substr(0, open) + pattern.substr(start, end - start) + pattern.substr(close + 1), into);
    start = end + 1;
  }
}

uint64_t integer(Random& random, int bits, std::optional<size_t> edge) {
  const uint64_t top = uint64_t{1} << (bits - 1);
  const std::array<uint64_t, edge_count / 2> edges{0, 1, 2, 7, 15, 16, 31, 32, 63, 64, 255, top};
  if (edge) return *edge % 2 == 0 ? edges.at(*edge / 2) : ~edges.at(*edge / 2);
  if (random.below(4) == 0) return random.below(70);
  const uint64_t shift = 64 - bits + random.below(bits) / 2;
  const uint64_t value = random.bits() >> shift;
  return random.below(2) == 0 ? value : ~value;
}

uint64_t operand(Random& random, size_t kind, std::optional<size_t> edge) {
  const auto floating = [&](int exponent_bits, int fraction_bits) {
    return edge ? floating_edge(exponent_bits, fraction_bits, *edge)
                : random.awkward_floating(exponent_bits, fraction_bits);
  };
  switch (letters[kind]) {
    case 'd': return floating(11, 52);
    case 'f': return floating(8, 23);
    case 'h': return floating(5, 10);
    case 'x': {
      const uint64_t low = floating(5, 10);
      return low | random.awkward_floating(5, 10) << 16;
    }
    case 'p': return random.below(2);
    default: return integer(random, widths.at(kind), edge);
  }
}

/// For each thread, three 8-byte operands of each letter. The first threads get every pair of edges.
Bytes operands() {
  Random random;
  Bytes input;
  for (size_t thread = 0; thread < threads; ++thread) {
    for (size_t kind = 0; kind < letters.size(); ++kind) {
      for (const size_t edge : {thread % edge_count, thread / edge_count, random.below(edge_count)}) {
        const bool on_edge = thread < edge_count * edge_count;
        append(input, operand(random, kind, on_edge ? std::optional(edge) : std::nullopt));
      }
    }
  }
  return input;
}

std::string with_loads_and_store(const std::string& statements) {
  std::string loads;
  std::string result;
  for (size_t kind = 0; kind < letters.size(); ++kind) {
    for (size_t number = 0; number <= 3; ++number) {
      const std::string name = fmt::format("%{}{}", letters[kind], number);
      if (statements.find(name) == std::string::npos) continue;
      const bool predicate = letters[kind] == 'p';
      const std::string word = predicate ? "%r4" : name;
      if (number == 0) {
        if (predicate) result = "selp.u32 %r4, 1, 0, %p0;\n";
        result += fmt::format("st.global.b{} [%out], {};", widths.at(kind), word);
      } else {
        loads +=
            fmt::format("ld.global.b{} {}, [%in+{}];\n", widths.at(kind), word, (kind * 3 + number - 1) * 8);
        if (predicate) loads += fmt::format("setp.ne.u32 {}, %r4, 0;\n", name);
      }
    }
  }
  return loads + statements + "\n" + result;
}

}  // namespace

std::vector<Case> arithmetic_cases() {
  std::vector<std::string> all;
  for (const char* pattern : patterns) expand(pattern, all);
  const Bytes input = operands();
  std::vector<Case> cases;
  cases.reserve(all.size());
  for (const std::string& text : all) cases.push_back({text, with_loads_and_store(text), threads, input, 8});
  return cases;
}

}  // namespace lockstep::test
