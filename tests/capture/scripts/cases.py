"""What the scripts with several cases share. Importing PyTorch takes seconds, so the cases take turns in one process.

Each case is a function that writes into a folder of its name. What it returns and says goes into NAME.json.
"""

import contextlib
import io
import json
import sys
from pathlib import Path

import torch
from torch import nn

# This Python may be too old for the rest of profdb.
sys.path.append(str(Path(__file__).parents[3] / "profdb"))
from capture import capture, messages

X = torch.ones(4, 8)


def model_and_optimizer():
    model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8))
    return model, torch.optim.SGD(model.parameters(), lr=1e-4)


def train(model, optimizer):
    model(X).sum().backward()
    optimizer.step()
    optimizer.zero_grad()


def run_all(cases):
    for case in cases:
        if case.__name__ in sys.argv or len(sys.argv) == 1:
            messages._said.clear()
            with contextlib.redirect_stderr(io.StringIO()) as said:
                result = case(lambda name=case.__name__, **options: capture(name, ingest=False, **options))
            Path(f"{case.__name__}.json").write_text(json.dumps({"result": result, "said": said.getvalue()}))
