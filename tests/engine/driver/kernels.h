#pragma once

#include <string_view>

namespace lockstep::test {

constexpr std::string_view kernels_ptx = R"(
.version 7.0
.target sm_70
.address_size 64

.global .align 4 .u32 total = 5;
.const .align 1 .b8 letters[3] = {97, 98, 99};
.extern .shared .align 4 .b8 dynamic[];

// to[thread] = value + thread
.visible .entry count_up(.param .u32 value, .param .u64 to) {
  .reg .b32 %thread, %value;
  .reg .b64 %to;
  mov.u32 %thread, %tid.x;
  ld.param.u32 %value, [value];
  ld.param.u64 %to, [to];
  add.u32 %value, %value, %thread;
  mad.wide.u32 %to, %thread, 4, %to;
  st.global.u32 [%to], %value;
  ret;
}

// total += letters[1], by way of dynamic shared memory at `offset`
.visible .entry add_letter(.param .u32 offset) {
  .reg .b32 %at, %offset, %letter, %total;
  ld.param.u32 %offset, [offset];
  mov.u32 %at, dynamic;
  add.u32 %at, %at, %offset;
  ld.const.u8 %letter, [letters+1];
  st.volatile.shared.u32 [%at], %letter;
  ld.volatile.shared.u32 %letter, [%at];
  ld.global.u32 %total, [total];
  add.u32 %total, %total, %letter;
  st.global.u32 [total], %total;
  ret;
}

// surface(thread, 1) = texture(thread)
.visible .entry texture_to_surface(.param .u64 texture, .param .u64 surface) {
  .reg .b32 %x, %y, %r, %g, %b, %a;
  .reg .b64 %texture, %surface;
  ld.param.u64 %texture, [texture];
  ld.param.u64 %surface, [surface];
  mov.u32 %x, %tid.x;
  mov.u32 %y, 1;
  tex.1d.v4.u32.s32 {%r, %g, %b, %a}, [%texture, {%x}];
  shl.b32 %x, %x, 2;
  sust.b.2d.b32.trap [%surface, {%x, %y}], {%r};
  ret;
}
)";

constexpr std::string_view cluster_ptx = R"(
.version 7.8
.target sm_90
.address_size 64

.visible .entry cluster_size(.param .u64 to) {
  .reg .b32 %size;
  .reg .b64 %to;
  mov.u32 %size, %cluster_nctarank;
  ld.param.u64 %to, [to];
  st.global.u32 [%to], %size;
  ret;
}
)";

}  // namespace lockstep::test
