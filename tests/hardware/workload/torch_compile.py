"""A small network under torch.compile: Triton's kernels around cuBLAS's."""

import torch
from digest import show
from torch import nn

torch.manual_seed(1)
layers = nn.Linear(64, 128), nn.GELU(), nn.LayerNorm(128), nn.Linear(128, 64), nn.SiLU(), nn.Softmax(dim=1)
model = torch.compile(nn.Sequential(*layers).cuda())
with torch.no_grad():
    for _ in range(2):
        show("scores", model(torch.randn(16, 64).cuda()).cpu())
