"""A softmax and a layer norm in Triton."""

import torch
import triton
import triton.language as tl
from digest import show


@triton.jit
def softmax(x, y, width, tile: tl.constexpr):
    columns = tl.arange(0, tile)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + at, powers / tl.sum(powers), inside)


@triton.jit
def layer_norm(x, scale, shift, y, width, tile: tl.constexpr):
    columns = tl.arange(0, tile)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, 0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / width, 0)
    normal = centred * (1 / tl.sqrt(tl.sum(centred * centred) / width + 1e-5))
    tl.store(y + at, normal * tl.load(scale + columns, inside) + tl.load(shift + columns, inside), inside)


torch.manual_seed(1)
ROWS, WIDTH = 8, 200
singles = torch.randn(ROWS, WIDTH).cuda()
result = torch.empty_like(singles)
softmax[(ROWS,)](singles, result, WIDTH, 256)
show("softmax", result.cpu())

halves, weights = torch.randn(ROWS, WIDTH).half().cuda(), torch.randn(2, WIDTH).half().cuda()
result = torch.empty_like(halves)
layer_norm[(ROWS,)](halves, weights[0], weights[1], result, WIDTH, 256)
show("layer norm", result.cpu())
