"""torch.compile: compiled.py whole|blocks BACKEND [growing]. It prints how often it compiled."""

import sys

import torch
from torch import nn
from torch._dynamo.utils import counters

blocks = {name: nn.Sequential(nn.Linear(32, 32), nn.GELU()) for name in ("first", "second")}
model = nn.Sequential()
for name, block in blocks.items():
    model.add_module(name, block)
    if sys.argv[1] == "blocks":
        block.compile(backend=sys.argv[2], fullgraph=True, dynamic=False)
if sys.argv[1] == "whole":
    model = torch.compile(model, backend=sys.argv[2], fullgraph=True, dynamic=False)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(11):
    rows = 16 if "growing" in sys.argv and step >= 5 else 8
    model(torch.ones(rows, 32)).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
print(counters["stats"]["unique_graphs"], "graphs")
