"""For torchrun: distributed.py ddp|fsdp."""

import sys

import torch
from torch import distributed, nn
from torch.distributed.fsdp import fully_shard

distributed.init_process_group("gloo")
model = nn.Sequential()
for name in ("first", "second"):
    model.add_module(name, nn.Sequential(nn.Linear(16, 16), nn.GELU()))
if sys.argv[1] == "fsdp":
    mesh = distributed.init_device_mesh("cpu", (distributed.get_world_size(),))
    for module in (*model, model):
        fully_shard(module, mesh=mesh)
else:
    model = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(8):
    model(torch.ones(4, 16)).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
distributed.destroy_process_group()
