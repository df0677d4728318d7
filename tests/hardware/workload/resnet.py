"""torchvision's ResNet-18 with random weights. Usage: resnet.py infer|train"""

import sys

import torch
from digest import show
from torchvision.models import resnet18


def infer(model):
    model = model.half().cuda().eval()
    for batch in range(3):
        with torch.no_grad(), torch.cuda.nvtx.range(f"batch {batch}"):
            show("logits", model(torch.randn(2, 3, 224, 224).half().cuda()).cpu())


def train(model):
    model = model.cuda().train()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    images, labels = torch.randn(4, 3, 96, 96).cuda(), torch.randint(1000, (4,)).cuda()
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    show("loss", loss.detach().cpu())
    show("weights", torch.cat([weights.detach().cpu().flatten() for weights in model.parameters()]))


torch.manual_seed(1)
torch.set_num_threads(1)
torch.backends.cudnn.deterministic = True
{"infer": infer, "train": train}[sys.argv[1]](resnet18())
