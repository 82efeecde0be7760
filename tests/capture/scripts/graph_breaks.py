"""A whole step under torch.compile, with a graph break. It prints what the compiler made."""

import torch
from torch import nn
from torch._dynamo.utils import counters


class Block(nn.Linear):
    def forward(self, x):
        hidden = super().forward(x).sin()
        self.largest = hidden.max().item()
        return hidden.cos()


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = Block(8, 8), nn.Linear(8, 8)

    def forward(self, x):
        x = self.first(x).relu()
        for _ in range(2):
            if x.sum() > 1e9:
                break
            x = self.second(x)
        return x


model = Model()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
scaler = (
    torch.amp.GradScaler("cpu")
    if hasattr(torch.amp, "GradScaler")
    else torch.cuda.amp.GradScaler(enabled=False)
)


@torch.compile(backend="aot_eager")
def step(x):
    loss = model(x.exp()).sum()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
    return loss.detach().abs()


for _ in range(11):
    loss = step(torch.zeros(4, 8))
print(counters["stats"]["unique_graphs"], "graphs of", counters["stats"]["calls_captured"], "calls")
