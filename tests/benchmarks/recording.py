"""What a capture costs a training step, in CPU time. All cases take turns in one process."""

import runpy
import statistics
import time
from collections import defaultdict
from contextlib import redirect_stderr
from importlib.util import find_spec
from io import StringIO

import profdb
from profdb.capture.plan import SKIP
from tests.builders import ROOT

STEPS, ROUNDS = 15, 7


def training_step(model, batch):
    import torch

    torch.set_num_threads(1)
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def torch_step():
    import torch

    script = runpy.run_path(ROOT / "data_samples" / "scripts" / "train.py")
    return training_step(script["Model"]([512] * 4), torch.randint(500, (8, 64)))


def tiny_ops_step():
    """The host is all that it waits for, as in a GPU job that is bound by its launches."""
    import torch

    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, dropout=0, batch_first=True)
    return training_step(torch.nn.TransformerEncoder(layer, 6), torch.randn(4, 32, 64))


def jax_step():
    import jax

    weights, x = [jax.numpy.eye(256)] * 8, jax.numpy.ones((256, 256))

    def loss(weights, x):
        for each in weights:
            x = jax.nn.gelu(x @ each)
        return x.mean()

    gradient = jax.jit(jax.grad(loss))
    return lambda: jax.block_until_ready(gradient(weights, x))


def times(step, count=STEPS):
    taken = []
    for _ in range(count):
        start = time.process_time()
        step()
        taken.append(time.process_time() - start)
    return taken


def empty_step(name):
    """Next to no work, so that the cost of the hooks shows."""
    if name == "jax":
        import jax

        gradient, x = jax.jit(jax.grad(lambda x: x * x)), jax.numpy.ones(())
        return lambda: gradient(x)
    import torch

    return torch.optim.SGD([torch.ones(1)]).step


def waiting_seconds(step, folder):
    added = []
    for _ in range(ROUNDS):
        plain = statistics.median(times(step, 1000))
        with redirect_stderr(StringIO()), profdb.capture(folder, skip=10**9, ingest=False):
            added.append(statistics.median(times(step, 1000)) - plain)
    return statistics.median(added)


def overhead(folder):
    for name, make in (("torch", torch_step), ("torch, tiny ops", tiny_ops_step), ("jax", jax_step)):
        if not find_spec(framework := name.partition(",")[0]):
            print(f"{name} is not installed, so its overhead was not measured.")
            continue
        step, cases = make(), defaultdict(list)
        times(step)
        for turn in range(ROUNDS):
            cases["no capture"] += times(step)
            with profdb.capture(folder / f"{name}{turn}", skip=STEPS, steps=STEPS, ingest=False):
                cases["before the profiled steps"] += times(step)[:-2]
                *inside, last = times(step)
                cases["in them"] += inside
                cases[f"the last of {STEPS}, which writes the profile"].append(last)
                cases["after them"] += times(step)
            with profdb.capture(folder / f"{name}{turn}-plain", steps=STEPS, ingest=False, lines=False):
                cases["in them, without lines"] += times(step, SKIP + STEPS)[SKIP:-1]
            if framework == "torch":
                from torch.profiler import profile

                for title, stacks in (
                    ("`torch.profiler`, shapes and memory", False),
                    ("and `with_stack`", True),
                ):
                    with profile(record_shapes=True, profile_memory=True, with_stack=stacks):
                        cases[title] += times(step)
        waiting = waiting_seconds(empty_step(framework), folder / name)
        print(f"| {name} | added to a step that is not profiled | {waiting * 1e6:.0f} µs | |")
        plain = statistics.median(cases["no capture"])
        for title, seconds in zip(cases, map(statistics.median, cases.values()), strict=True):
            print(f"| {name} | {title} | {seconds * 1e3:.1f} ms | {seconds / plain:.2f} |", flush=True)
