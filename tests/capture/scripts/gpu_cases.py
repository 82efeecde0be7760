"""Loops on a stand-in for GPUs. Each returns the rules that were broken, and whether CUPTI is still attached."""

import os

import torch
from cases import X, model_and_optimizer, run_all, train
from fake_cuda import fake_cuda

CASES = []


def on_gpus(**machine):
    def add(loop):
        def case(capture):
            model, optimizer = model_and_optimizer()
            with fake_cuda(**machine) as gpus:
                model.register_forward_hook(lambda *_: gpus.launch())
                loop(capture, model, optimizer, gpus)
            return {"broken": gpus.broken, "is_attached": gpus.is_attached}

        case.__name__ = loop.__name__
        CASES.append(case)

    return add


def captured(work):
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    work()
    graph.capture_end()
    return graph


def whole_step(capture, model, optimizer, warm_up):
    with capture():
        for _ in range(warm_up):
            train(model, optimizer)
        graph = captured(lambda: train(model, optimizer))
        for _ in range(10):
            graph.replay()


@on_gpus()
def eager(capture, model, optimizer, gpus):
    with capture(every=10):
        for _ in range(16):
            train(model, optimizer)


@on_gpus(used=())
def cpu_job(capture, model, optimizer, gpus):
    with capture():
        for _ in range(9):
            train(model, optimizer)


@on_gpus()
def graphed_step(capture, model, optimizer, gpus):
    whole_step(capture, model, optimizer, 3)


@on_gpus()
def graphed_step_after_long_warm_up(capture, model, optimizer, gpus):
    whole_step(capture, model, optimizer, 11)


@on_gpus(version="12.4")
def graphed_step_on_old_cuda(capture, model, optimizer, gpus):
    whole_step(capture, model, optimizer, 3)


@on_gpus(version="12.4")
def late_graph_on_old_cuda(capture, model, optimizer, gpus):
    whole_step(capture, model, optimizer, 11)


@on_gpus()
def graphed_passes(capture, model, optimizer, gpus):
    with capture():
        graph = captured(lambda: model(X).sum().backward())
        for _ in range(9):
            graph.replay()
            optimizer.step()


@on_gpus()
def limit_inside_a_capture(capture, model, optimizer, gpus):
    with capture():
        for step in range(12):
            if step == 3:
                captured(lambda: [model(X) for _ in range(1300)])
            train(model, optimizer)


@on_gpus()
def forked_worker(capture, model, optimizer, gpus):
    with capture():
        for step in range(14):
            train(model, optimizer)
            if step == 4:
                if not (child := os.fork()):
                    os._exit(gpus.is_tracing or torch.autograd._profiler_enabled())
                gpus.forbid(os.waitpid(child, 0)[1], "a child has the profiler")


run_all(CASES)
