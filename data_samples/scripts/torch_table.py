"""Print PyTorch's table of a small model on the CPU, as a job would into its log: torch_table.py > job.log."""

import torch
from torch import nn
from torch.profiler import profile

torch.set_num_threads(1)
model = nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.Linear(512, 64))
print("Starting to train.")
with profile(record_shapes=True, profile_memory=True, with_flops=True) as profiler:
    for step in range(3):
        loss = model(torch.ones(128, 256)).square().mean()
        loss.backward()
        print(f"step {step}: 100% done")
print(profiler.key_averages(group_by_input_shape=True).table("self_cpu_time_total", row_limit=12))
print("Done.")
