"""PyTorch traces. Times are in microseconds."""

import json


def span(name, start, duration, category="cpu_op", thread=1, process=100, **args):
    args = {key.replace("_", " "): value for key, value in args.items()}
    place = {"pid": process, "tid": thread}
    return {"ph": "X", "cat": category, "name": name, **place, "ts": start, "dur": duration, "args": args}


def annotation(name, start, duration, **more):
    return span(name, start, duration, "user_annotation", **more)


def step(number, start, duration):
    return annotation(f"ProfilerStep#{number}", start, duration)


def launch(start, correlation, name="cudaLaunchKernel", **more):
    return span(name, start, 1, "cuda_runtime", correlation=correlation, **more)


def kernel(name, start, duration, correlation=0, stream=7, device=0, **args):
    return span(name, start, duration, "kernel", stream, device, correlation=correlation, **args)


def memory(time, size, address, total):
    args = {"Bytes": size, "Addr": address, "Total Allocated": total, "Device Type": 1, "Device Id": 0}
    return {"ph": "i", "name": "[memory]", "pid": 100, "tid": 1, "ts": time, "args": args}


def trace(events, indent=None, **header):
    return json.dumps({"schemaVersion": 1, **header, "traceEvents": events}, indent=indent)


def launched(op, kernel_name, start, duration, correlation, process=100, device=0, stream=7, **args):
    """An op on the host, its launch, and its kernel, which starts 10 later. `args` are the op's."""
    return [
        span(op, start, 5, process=process, **args),
        launch(start + 1, correlation, process=process),
        kernel(kernel_name, start + 10, duration, correlation, stream, device),
    ]


def flow(category, key, start, end):
    """An arrow between the starts of two events."""
    return [
        {"ph": ph, "cat": category, "name": category, "id": key} | {k: event[k] for k in ("pid", "tid", "ts")}
        for ph, event in (("s", start), ("f", end))
    ]


def named(kind, name, process, thread=0):
    return {"ph": "M", "name": f"{kind}_name", "pid": process, "tid": thread, "args": {"name": name}}


OPS = {"aten::mm": 0.5, "aten::gelu": 0.2, "aten::add": 0.15, "aten::softmax": 0.15}


def training(layers, steps=5, ops=OPS, wait=10, gap=0, gpu=None, reduce=0, peak=1000, time_of=None):
    """Each layer runs `ops`, which share its time. `time_of(step, layer, op, time)` can change a time."""
    events, now = [], 1000.0

    def run(op, time, kernel_name, rows=1):
        nonlocal now
        events.append(
            span(op, now, time, Input_Dims=[[int(rows), 10], [10, 10]]) if not gpu else span(op, now, 2)
        )
        if gpu:
            events.extend([launch(now + 0.5, len(events)), kernel(kernel_name, now + 1, time, len(events))])
        now = round(now + time + 2 * bool(gpu), 3)

    for number in range(steps):
        step_start = now
        events += [annotation("load_batch", now, wait), memory(now + 1, peak, 1, peak)]
        now += wait + gap
        for layer, layer_time in layers.items():
            layer_start = now
            for op, share in ops.items():
                time = time_of(number, layer, op, layer_time * share) if time_of else layer_time * share
                run(op, round(time, 3), f"{op[6:]}_kernel", layer_time * share)
            events += [annotation(layer, layer_start, round(now - layer_start, 3))] if layer else []
        if reduce:
            run("nccl:all_reduce", reduce, "ncclKernel_AllReduce")
        events += [memory(now - 1, -peak, 1, 0), step(number, step_start, round(now - step_start, 3))]
    return trace(events, deviceProperties=[{"id": 0, "name": gpu}] if gpu else [])
