"""A loop with nothing around it: small.py STEPS [HABIT]..."""

import os
import signal
import sys
import time
from contextlib import nullcontext

import torch
from torch import nn

steps, habits = int(sys.argv[1]), sys.argv[2:]
torch.manual_seed(0)
model = nn.ModuleDict({"body": nn.Sequential(nn.Linear(8, 16), nn.ReLU()), "head": nn.Linear(16, 1)})
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
if "broken-profiler" in habits:
    torch.profiler.profile.export_chrome_trace = lambda *_: 1 / 0
if "capture" in habits:
    import profdb

    capture = profdb.capture("runs/own", steps=2, tags={"lr": 0.01})
with torch.profiler.profile() if "own-profiler" in habits else nullcontext():
    for step in range(steps):
        if step == 6 and "terminated" in habits:
            signal.raise_signal(signal.SIGTERM)
        if step == 20 and "killed" in habits:
            signal.raise_signal(signal.SIGKILL)
        if "slow" in habits:
            time.sleep(0.02)
        if step == 0 and "evaluates" in habits:
            with torch.no_grad():
                for _ in range(20):
                    model["head"](torch.ones(4, 16))
        loss = model["head"](model["body"](torch.ones(4, 8))).sum()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
print(f"loss {loss.item():.6f}", flush=True)
if "lingers" in habits:
    time.sleep(120)
sys.exit(int(os.environ.get("STATUS", 0)))
