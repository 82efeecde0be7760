"""Loops whose lines, step log and later windows are looked at."""

import sys
import threading
import time
import weakref
from pathlib import Path

import torch
from cases import X, model_and_optimizer, run_all, train
from torch import nn
from torch.utils.checkpoint import checkpoint

CASES = []


class Block(nn.Linear):
    def forward(self, x):
        hidden = super().forward(x)
        return self.bent(hidden).cos()

    def bent(self, x):
        return x.tanh()


def batches():
    while True:
        yield X.exp()


def fails():
    raise KeyError("hunter2")


def waits():
    time.sleep(0.002)


def doubled(number):
    return 2 * number


@CASES.append
def lines(capture):
    model, data = Block(8, 8), batches()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    (squash,) = [lambda x: x.erf()]
    with capture():
        for _ in range(9):
            model(next(data).sqrt()).sum().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            try:
                fails()
            except KeyError:
                X.sigmoid()
            thread = threading.Thread(target=waits, name="loader")
            thread.start()
            thread.join()
            total = 0
            for number in range(20_000):
                total += doubled(number)
                total -= 1
            X.log()
            squash(X), squash(X)
            login = dict(password="hunter2", other="Zq8xT3kLm29vBn4Rp7Wd")  # noqa: C408
            optimizer.step()
    return len(login), sys.gettrace() is None


@CASES.append
def checkpoints(capture):
    model = nn.Sequential(Block(8, 8), Block(8, 8))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    with capture():
        for _ in range(9):
            hidden = checkpoint(model[0], X, use_reentrant=False)
            checkpoint(model[1], hidden, use_reentrant=True).sum().backward()
            optimizer.step()


@CASES.append
def frees_what_the_script_frees(capture):
    model, optimizer = model_and_optimizer()
    with capture():
        for step in range(9):
            batch = X.clone()
            if step == 7:
                last_profiled = weakref.ref(batch)
            train(model, optimizer)
        return last_profiled() is None


@CASES.append
def under_a_debugger(capture):
    model, optimizer = model_and_optimizer()
    calls = []

    def debugger(frame, event, argument):
        calls.append(frame.f_code.co_name)

    sys.settrace(debugger)
    with capture():
        for _ in range(9):
            train(model, optimizer)
    is_kept = sys.gettrace() is debugger
    sys.settrace(None)
    return calls.count("train"), is_kept


@CASES.append
def debugger_comes_in_the_window(capture):
    model, optimizer = model_and_optimizer()

    def debugger(frame, event, argument):
        return None

    with capture():
        for step in range(9):
            if step == 5:
                sys.settrace(debugger)
            train(model, optimizer)
    is_kept = sys.gettrace() is debugger
    sys.settrace(None)
    return is_kept


@CASES.append
def every(capture):
    model, optimizer = model_and_optimizer()
    with capture(steps=2, every=10, max_windows=2):
        for _ in range(45):
            train(model, optimizer)


@CASES.append
def touched(capture):
    model, optimizer = model_and_optimizer()
    with capture(steps=2):
        for step in range(20):
            if step == 10:
                Path("touched/profile-now").touch()
                time.sleep(0.6)
            train(model, optimizer)


run_all(CASES)
