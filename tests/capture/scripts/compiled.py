"""torch.compile: compiled.py whole|blocks BACKEND [growing]. It prints how often it compiled."""

import sys

import torch
from torch import nn
from torch._dynamo.utils import counters


class Block(nn.Linear):
    def forward(self, x):
        return super().forward(x).sin()


blocks = {name: Block(32, 32) for name in ("first", "second")}
model = nn.Sequential()
for name, block in blocks.items():
    model.add_module(name, block)
    if sys.argv[1] == "blocks":
        block.compile(backend=sys.argv[2], fullgraph=True, dynamic=False)
if sys.argv[1] == "whole":
    model = torch.compile(model, backend=sys.argv[2], fullgraph=True, dynamic=False)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
update = torch.compile(optimizer.step, backend=sys.argv[2]) if sys.argv[1] == "whole" else optimizer.step
for step in range(11):
    rows = 16 if "growing" in sys.argv and step >= 5 else 8
    model(torch.ones(rows, 32)).sum().backward()
    update()
    optimizer.zero_grad()
print(counters["stats"]["unique_graphs"], "graphs")
