"""Profile a small PyTorch language model on the CPU: torch_model.py FOLDER [--wide N --width W]."""

import argparse
import gzip
import json
import time
from pathlib import Path

import torch
from torch import nn
from torch.profiler import profile, record_function, schedule

SIZE, LENGTH, BATCH, WORDS = 96, 48, 8, 200


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mix = nn.Linear(SIZE, 3 * SIZE, bias=False)
        self.up, self.down = nn.Linear(SIZE, width, bias=False), nn.Linear(width, SIZE, bias=False)

    def forward(self, x):
        with record_function("attention"):
            x = x + nn.functional.scaled_dot_product_attention(*self.mix(x)[:, None].chunk(3, -1))[:, 0]
        with record_function("ffn"):
            return x + self.down(nn.functional.gelu(self.up(x)))


class Model(nn.Module):
    def __init__(self, widths):
        super().__init__()
        self.embedding, self.head = nn.Embedding(WORDS, SIZE), nn.Linear(SIZE, WORDS, bias=False)
        self.blocks = nn.ModuleList(map(Block, widths))

    def forward(self, tokens):
        with record_function("embedding"):
            x = self.embedding(tokens)
        for number, block in enumerate(self.blocks):
            with record_function(f"block_{number}"):
                x = block(x)
        with record_function("head"):
            return nn.functional.cross_entropy(self.head(x).flatten(0, 1), tokens.flatten())


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--wide", type=int, default=2, help="the block whose width is set")
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--delay", type=float, default=0, help="seconds that each batch takes to load")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    widths = [options.width if number == options.wide else 256 for number in range(3)]
    model = Model(widths)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    plan = schedule(wait=3, warmup=2, active=options.steps, repeat=1)
    with profile(schedule=plan, record_shapes=True, profile_memory=True) as profiler:
        for _ in range(5 + options.steps):
            with record_function("load_batch"):
                time.sleep(options.delay)
                tokens = torch.randint(WORDS, (BATCH, LENGTH))
            model(tokens).backward()
            optimizer.step()
            optimizer.zero_grad()
            profiler.step()
    options.folder.mkdir(parents=True, exist_ok=True)
    plain = options.folder / "worker.pt.trace.json"
    profiler.export_chrome_trace(str(plain))
    trace = json.loads(plain.read_text()) | {"traceName": plain.name}
    plain.unlink()
    plain.with_suffix(".json.gz").write_bytes(gzip.compress(json.dumps(trace).encode()))
    config = {"model": "tiny-lm", "ffn_widths": "-".join(map(str, widths))}
    (options.folder / "config.json").write_text(json.dumps(config) + "\n")


main()
