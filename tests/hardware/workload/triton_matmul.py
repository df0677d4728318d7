"""A tiled matrix product in Triton."""

import torch
import triton
import triton.language as tl
from digest import show


@triton.jit
def product(a, b, c, size: tl.constexpr, tile: tl.constexpr):
    span = tl.arange(0, tile)
    rows, columns = tl.program_id(0) * tile + span, tl.program_id(1) * tile + span
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, size, tile):
        left = tl.load(a + rows[:, None] * size + (start + span)[None, :])
        right = tl.load(b + (start + span)[:, None] * size + columns[None, :])
        total += tl.dot(left, right)
    tl.store(c + rows[:, None] * size + columns[None, :], tl.sigmoid(total / 16).to(tl.float16))


torch.manual_seed(1)
x, weights = torch.randn(2, 512, 512).half().cuda()
for _ in range(3):
    y = torch.empty_like(x)
    product[(8, 8)](x, weights, y, 512, 64)
    x = y
    show("product", x.cpu())
