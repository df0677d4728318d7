"""ResNet-18 in fp16 on three batches, timed from the first CUDA call to the last result.

It does all that needs no GPU, prints "ready", and waits for a line of input. Then it prints the seconds and a
hash of the results.
"""

import hashlib
import sys
import time

import torch  # type: ignore
from torchvision.models import resnet18  # type: ignore

torch.manual_seed(1)
torch.set_num_threads(1)
torch.backends.cudnn.deterministic = True
model = resnet18().half().eval()
batches = [torch.randn(2, 3, 224, 224).half() for _ in range(3)]
print("ready", flush=True)
if not sys.stdin.readline():
    sys.exit(1)

start = time.perf_counter()
model = model.cuda()
with torch.no_grad():
    results = [model(batch.cuda()).cpu() for batch in batches]
seconds = time.perf_counter() - start
print("result", seconds, hashlib.sha256(torch.cat(results).numpy().tobytes()).hexdigest(), flush=True)
