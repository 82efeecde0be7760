"""For torchrun: distributed.py ddp|fsdp [uneven]."""

import sys
import time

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
for step in range(130 if "uneven" in sys.argv else 8):
    if "uneven" in sys.argv:
        time.sleep(0.03 if step < 50 or distributed.get_rank() == 0 else 0.15)
        with torch.no_grad():
            for _ in range(1000 if step == 4 and distributed.get_rank() == 0 else 0):
                model.module(torch.ones(4, 16))
    model(torch.ones(4, 16)).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
distributed.destroy_process_group()
