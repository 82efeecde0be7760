"""Loops whose steps are hard to find. A forward pass has two products."""

import os
import sys
import time

import torch
from cases import X, model_and_optimizer, run_all, train
from torch import nn

CASES = []


@CASES.append
def update_by_hand(capture):
    """It comes first, since there must be no optimizer in the process."""
    model = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8))
    with capture():
        for _ in range(9):
            model(X).sum().backward()
            for each in model.parameters():
                each.data -= 1e-4 * each.grad


@CASES.append
def accumulation(capture):
    model, optimizer = model_and_optimizer()
    with capture():
        for batch in range(90):
            model(X).sum().backward()
            if batch % 10 == 9:
                optimizer.step()
                optimizer.zero_grad()


@CASES.append
def skipped_updates(capture):
    model, optimizer = model_and_optimizer()
    # PyTorch 2.1 has no scaler for the CPU.
    if not hasattr(torch.amp, "GradScaler"):
        return "absent"
    scaler = torch.amp.GradScaler("cpu")
    with capture():
        for step in range(20):
            scaler.scale(model(X).sum() * (float("inf") if step in (3, 5, 7) else 1)).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
    return None


@CASES.append
def update_for_each_group(capture):
    model, optimizer = model_and_optimizer()
    with capture():
        for _ in range(9):
            model(X).sum().backward()
            for _ in range(3):
                optimizer.step()


@CASES.append
def optimizer_in_backward(capture):
    model, _ = model_and_optimizer()
    optimizers = {each: torch.optim.SGD([each], lr=1e-4) for each in model.parameters()}
    for each in optimizers:
        each.register_post_accumulate_grad_hook(lambda each: optimizers[each].step())
    with capture():
        for _ in range(9):
            model(X).sum().backward()


@CASES.append
def second_optimizer_takes_over(capture):
    first, second = model_and_optimizer(), model_and_optimizer()
    with capture():
        for step in range(21):
            train(*(first if step < 10 else second))


@CASES.append
def unused_optimizer(capture):
    model, optimizer = model_and_optimizer()
    with capture():
        for _ in range(10):
            model(X).sum().backward()
            optimizer.zero_grad()


@CASES.append
def evaluation(capture):
    model, loss = model_and_optimizer()[0], nn.MSELoss()
    with capture(), torch.no_grad():
        for _ in range(9):
            output = model(X)
            loss(output, X) + loss(output, X)


@CASES.append
def evaluation_before_training(capture):
    model, optimizer = model_and_optimizer()
    with capture():
        with torch.no_grad():
            for _ in range(30):
                model(X)
        for _ in range(9):
            train(model, optimizer)


@CASES.append
def evaluation_inside_the_first_step(capture):
    model, optimizer = model_and_optimizer()
    with capture():
        for step in range(12):
            with torch.no_grad():
                for _ in range(1500 if step == 3 else 0):
                    model(X)
            if step == 3:
                is_profiled = torch.autograd._profiler_enabled()
            train(model, optimizer)
    return is_profiled


@CASES.append
def endless_step(capture):
    """No module is called, and no line is followed."""
    from capture.windows import limits

    model, optimizer = model_and_optimizer()
    least, limits._LEAST_SECONDS = limits._LEAST_SECONDS, 0.5
    with capture(lines=False):
        for step in range(12):
            while step == 3 and torch.autograd._profiler_enabled():
                time.sleep(0.01)
            train(model, optimizer)
    limits._LEAST_SECONDS = least


@CASES.append
def plain_block(capture):
    model, optimizer = model_and_optimizer()
    with capture():
        train(model, optimizer)


@CASES.append
def block_without_a_module(capture):
    with capture():
        torch.addmm(X, X, torch.eye(8))
        torch.addmm(X, X, torch.eye(8))


def two_products():
    return torch.addmm(X, torch.addmm(X, X, torch.eye(8)), torch.eye(8))


@CASES.append
def named_function(capture):
    with capture(step_at="two_products"):
        for _ in range(9):
            two_products()
        return sys.getprofile() is None


class Solver:
    def advance(self, depth):
        return self.advance(depth - 1) if depth else two_products()


@CASES.append
def named_method(capture):
    with capture(step_at="step_cases:Solver.advance"):
        for _ in range(9):
            Solver().advance(2)


@CASES.append
def nested_function(capture):
    def inner():
        two_products()

    with capture(step_at="inner"):
        for _ in range(9):
            inner()


@CASES.append
def fork_in_every_step(capture):
    model, optimizer = model_and_optimizer()
    statuses = []
    with capture():
        for _ in range(9):
            train(model, optimizer)
            if not (child := os.fork()):
                train(model, optimizer)
                os._exit(torch.autograd._profiler_enabled())
            statuses.append(os.waitpid(child, 0)[1])
    return statuses


def same_peak(capture):
    model, optimizer = model_and_optimizer()
    with capture():
        for _ in range(9):
            kept = torch.ones(1000)
            train(model, optimizer)
    return len(kept)


@CASES.append
def first_of_two(capture):
    same_peak(capture)


@CASES.append
def second_of_two(capture):
    same_peak(capture)


run_all(CASES)
