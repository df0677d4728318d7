#pragma once

// A plain read of device memory, as PTX: the baseline of kernels that hash it.

namespace lockstep::corpus {

/// A block of 256 threads reads 16 KiB.
/// A thread has four loads of 16 bytes in flight. The store keeps them alive, and never happens.
constexpr const char* read_kernel = R"(.visible .entry read(.param .u64 from) {
  .reg .pred %p;
  .reg .b32 %i;
  .reg .b64 %at, %v<8>;
  ld.param.u64 %at, [from];
  mov.u32 %i, %ctaid.x; mad.wide.u32 %at, %i, 16384, %at;
  mov.u32 %i, %tid.x; mad.wide.u32 %at, %i, 16, %at;
  ld.global.v2.u64 {%v0, %v1}, [%at]; ld.global.v2.u64 {%v2, %v3}, [%at+4096];
  ld.global.v2.u64 {%v4, %v5}, [%at+8192]; ld.global.v2.u64 {%v6, %v7}, [%at+12288];
  xor.b64 %v0, %v0, %v1; xor.b64 %v2, %v2, %v3; xor.b64 %v4, %v4, %v5; xor.b64 %v6, %v6, %v7;
  xor.b64 %v0, %v0, %v2; xor.b64 %v4, %v4, %v6; xor.b64 %v0, %v0, %v4;
  setp.eq.u64 %p, %v0, 0x0123456789abcdef;
  @%p st.global.u64 [%at], %v0;
  ret;
}
)";

}  // namespace lockstep::corpus
