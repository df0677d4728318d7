"""GPT-2 with 4 layers and random weights, in bf16. Usage: gpt2.py eager|graph"""

import sys

import torch
from digest import show
from torch import nn

WIDTH, HEADS, LAYERS, VOCABULARY, TOKENS = 768, 12, 4, 8192, 128


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU("tanh"), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x):
        query, key, value = self.project(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        heads = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.mix(heads.transpose(1, 2).flatten(2))
        return x + self.feed(x)


class Gpt2(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Parameter(torch.randn(TOKENS, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))

    def forward(self, tokens):
        return self.blocks(self.words(tokens) + self.positions) @ self.words.weight.T


def as_graph(model, example):
    tokens = example.clone()
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        model(tokens)  # Libraries set themselves up outside the capture.
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = model(tokens)

    def run(given):
        tokens.copy_(given)
        graph.replay()
        return logits

    return run


def main():
    torch.manual_seed(1)
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    model = Gpt2().bfloat16().cuda()
    batches = torch.randint(VOCABULARY, (3, 2, TOKENS)).cuda()
    run = as_graph(model, batches[0]) if sys.argv[1] == "graph" else model
    for tokens in batches:
        show("logits", run(tokens).cpu().float())


main()
