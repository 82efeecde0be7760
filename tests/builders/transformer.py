"""PyTorch traces of a small transformer with modules and shapes, and the changes that people make to one."""

import random
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

from tests.builders.kineto import annotation, memory, span, step, trace


@dataclass
class Block:
    name: str = "Block"
    width: int = 256
    dtype: str = "float"
    adapter: bool = False
    recomputed: bool = False
    python_us: int = 0
    # Its ops take this many times as long.
    slowness: float = 1
    annotated: bool = False


@dataclass
class Transformer:
    blocks: list = field(default_factory=lambda: [Block() for _ in range(6)])
    batch: int = 8
    # The sequence length of each step.
    lengths: tuple = (32,) * 4
    leak_bytes: int = 0
    compile_us: int = 0
    has_shapes: bool = True

    def changed(self, at, **settings):
        self.blocks[at] = Block(**settings)
        return self

    def trace(self, seed=0, pace=1.0, noise=0.1):
        return _Recorder(self, random.Random(seed), pace, noise).record()


class _Recorder:
    def __init__(self, model, chance, pace, noise):
        self.model, self.chance, self.pace, self.noise = model, chance, pace, noise
        self.events, self.now, self.slowness = [], 1000.0, 1

    def record(self):
        for number, length in enumerate(self.model.lengths):
            start, self.numbers, self.rows, self.length = (
                self.now,
                Counter(),
                self.model.batch * length,
                length,
            )
            held = 10**6 + number * self.model.leak_bytes
            self.events.append(memory(self.now + 0.1, 10**6, 1, held + 10**6))
            self.step(number)
            if self.model.leak_bytes:
                self.events.append(
                    memory(
                        self.now - 0.3,
                        self.model.leak_bytes,
                        10 + number,
                        held + 10**6 + self.model.leak_bytes,
                    )
                )
            self.events.append(memory(self.now - 0.2, -(10**6), 1, held + self.model.leak_bytes))
            self.events.append(step(number, start, round(self.now - start, 3)))
        return trace(self.events)

    def step(self, number):
        if self.model.compile_us:
            with self.inside(annotation, "_compile.compile_inner (dynamo_timed)"):
                self.now += self.model.compile_us
        with self.module("Model"):
            with self.module("Embedding"):
                self.op(
                    "aten::embedding",
                    [[1000, 64], [self.model.batch, self.length]],
                    ["float", "long int"],
                    self.rows,
                )
            for block in self.model.blocks:
                with self.module(block.name):
                    self.block(block, number)
        with self.inside(annotation, "Optimizer.step#SGD.step"):
            for size in (64, 128, 192, 256):
                self.op(f"aten::{'add_' if size > 128 else 'mul_'}", [[size, 64]] * 2, ["float"] * 2, size)
        self.now += 1

    def block(self, block, number):
        self.slowness = block.slowness
        self.now += block.python_us
        with self.inside(annotation, f"block of step {number}" if block.annotated else None):
            self.linear(64, block.width, 1 + block.recomputed)
            activations = [self.model.batch, self.length, block.width]
            self.op(
                "aten::gelu", [activations], [block.dtype], self.rows * (4 if block.dtype == "double" else 1)
            )
            self.linear(block.width, 64)
            if block.adapter:
                with self.module("Adapter"):
                    self.linear(64, 96)
        self.slowness = 1

    def linear(self, inputs, outputs, calls=1):
        with self.module("Linear"):
            for _ in range(calls):
                self.op(
                    "aten::mm",
                    [[self.rows, inputs], [inputs, outputs]],
                    ["float"] * 2,
                    self.rows * inputs * outputs / 4000,
                )

    def op(self, name, dims, types, time):
        time = round(time * self.pace * self.slowness * self.chance.lognormvariate(0, self.noise), 3)
        shapes = {"Input_Dims": dims, "Input_type": types} if self.model.has_shapes else {}
        self.events.append(span(name, round(self.now, 3), time, **shapes))
        self.now += time + 1

    def module(self, kind):
        """PyTorch counts the modules of a class through the whole model."""
        self.numbers[kind] += 1
        return self.inside(
            lambda *args: span(*args) | {"cat": "python_function"},
            f"nn.Module: {kind}_{self.numbers[kind] - 1}",
        )

    @contextmanager
    def inside(self, event, name):
        start = self.now
        self.now += 1
        yield
        self.events += [event(name, round(start, 3), round(self.now - start, 3))] if name else []
        self.now += 1
