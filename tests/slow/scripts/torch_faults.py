"""Profile a small model with a planted fault: torch_faults.py FOLDER [options]. Use torchrun with --parallel."""

import argparse
import time

import torch
from torch import distributed, nn
from torch.distributed.fsdp import fully_shard
from torch.profiler import profile, record_function, schedule, tensorboard_trace_handler

SIZE, BATCH, WARM_UP = 256, 256, 4

parser = argparse.ArgumentParser()
parser.add_argument("folder")
parser.add_argument("--steps", type=int, default=8)
parser.add_argument("--parallel", choices=["ddp", "fsdp"])
parser.add_argument("--load", type=float, default=0, help="seconds that a batch takes to load")
parser.add_argument("--sleep", type=float, default=0, help="seconds that the last rank spends on logging")
parser.add_argument("--compile", action="store_true")
parser.add_argument("--ragged", action="store_true", help="give every other step a new batch size")
parser.add_argument("--leak", action="store_true", help="keep each step's output")
options = parser.parse_args()


class Batches(torch.utils.data.IterableDataset):
    def __iter__(self):
        for step in range(WARM_UP + options.steps):
            time.sleep(options.load)
            yield torch.ones(BATCH - step // 2 * options.ragged, SIZE)


torch.set_num_threads(1)
model = nn.Sequential(*(nn.Sequential(nn.Linear(SIZE, SIZE), nn.GELU()) for _ in range(4)))
is_last_rank = True
if options.parallel:
    distributed.init_process_group("gloo")
    is_last_rank = distributed.get_rank() == distributed.get_world_size() - 1
if options.parallel == "fsdp":
    mesh = distributed.init_device_mesh("cpu", (distributed.get_world_size(),))
    for module in (*model, model):
        fully_shard(module, mesh=mesh)
elif options.parallel == "ddp":
    model = nn.parallel.DistributedDataParallel(model)
if options.compile:
    model = torch.compile(model, backend="aot_eager", dynamic=False)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
kept = []
with profile(
    schedule=schedule(wait=WARM_UP - 1, warmup=1, active=options.steps, repeat=1),
    on_trace_ready=tensorboard_trace_handler(options.folder),
    record_shapes=True,
    profile_memory=True,
) as profiler:
    for batch in torch.utils.data.DataLoader(Batches(), batch_size=None):
        output = model(batch)
        output.square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        if options.leak:
            kept.append(output)
        if is_last_rank and options.sleep:
            with record_function("write_logs"):
                time.sleep(options.sleep)
        profiler.step()
if options.parallel:
    distributed.destroy_process_group()
