"""The folder of `profdb record`, for a small job on a GPU. Times are in microseconds."""

import json
from itertools import pairwise

from profdb.capture.folder.files import line_digest
from tests.builders.kineto import annotation, kernel, launch, memory, span, step, trace

BASE_NS = 1_700_000_000 * 10**9
SCRIPT = ["for x in loader:", "y = x @ weights", "y.sum().backward()", "log(y)", "optimizer.step()"]
AUTOGRAD_THREAD = 2


def window(
    first=3,
    steps=3,
    log=300,
    fetch=100,
    report=0,
    clip=0,
    script=SCRIPT,
    breaks=(),
    reason="start",
    clock_error=0,
    rank=0,
):
    """Each step runs the lines of `script` in order, and the GPU is idle until its kernels start:

    for x in loader:     `fetch`, waiting for input
    y = x @ weights      200   a kernel of 180, from 20 on
    y.sum().backward()   400   on autograd's thread: that product's kernel of 300, then one of 80 for no forward op
    log(y)               `log` of plain Python
    report()             `report` of plain Python
    clip(weights)        `clip`, all but 10 of it in a kernel
    optimizer.step()     100   a kernel of 90

    Any other line of the script does not run.
    """
    events, stamps, edges, at = [], [], [], 1000

    def run(text, duration):
        nonlocal at
        stamps.append((at, script.index(text)))
        at += duration
        return at - duration

    def op(name, start, lead, duration, thread=1, **args):
        key = len(events) + 1
        events.extend(
            [span(name, start + 2, 6, thread=thread, **args), launch(start + 3, key, thread=thread)]
        )
        events.append(kernel(f"{name[6:]}_kernel", start + lead, duration, key))

    for number in range(first, first + steps):
        edges.append(at)
        events.append(
            annotation("enumerate(DataLoader)#_Iter.__next__", run("for x in loader:", fetch), fetch)
        )
        op("aten::mm", start := run("y = x @ weights", 200), 20, 180, Sequence_number=number, Fwd_thread_id=0)
        events.append(memory(start + 5, 1000, number, 1000 * (number - first + 1)))
        start = run("y.sum().backward()", 400)
        node = "autograd::engine::evaluate_function: "
        linked = {"Sequence_number": number, "Fwd_thread_id": 1}
        events.append(span(f"{node}MmBackward0", start, 10, thread=AUTOGRAD_THREAD, **linked))
        op("aten::mm", start, 20, 300, AUTOGRAD_THREAD)
        events.append(span(f"{node}torch::autograd::AccumulateGrad", start + 10, 10, thread=AUTOGRAD_THREAD))
        op("aten::add_", start + 10, 310, 80, AUTOGRAD_THREAD)
        run("log(y)", log)
        if report:
            run("report()", report)
        if clip:
            op("aten::norm", run("clip(weights)", clip), 10, clip - 10)
        op("aten::sub_", run("optimizer.step()", 100), 10, 90)
        events.append(step(number, edges[-1], at - edges[-1]))
    times = [edges[0], *(time for time, _ in stamps), at]
    facts = {
        "format": 1,
        "reason": reason,
        "step_ends_at": "update",
        "first_step": first,
        "step_edges_ns": [BASE_NS + 1000 * (edge + clock_error) for edge in (*edges, at)],
        "files": [
            {"file": "train.py", "path": "/job/train.py", "digests": "".join(map(line_digest, script))}
        ],
        "lines": [
            {"file": 0, "number": number, "function": "main", "text": text}
            for number, text in enumerate(script, 1)
        ],
        "threads": [
            {
                "id": 1,
                "name": "MainThread",
                "runs_steps": True,
                "delays_ns": [1000 * (later - earlier) for earlier, later in pairwise(times)],
                "lines": [*(line for _, line in stamps), -1],
            }
        ],
        "graph_breaks": [
            {"line": script.index(text), "place": f"train.py:{script.index(text) + 1}", "reason": why}
            for text, why in breaks
        ],
    }
    folder = "" if reason == "start" else f"later-windows/{first}/"
    header = {"baseTimeNanoseconds": BASE_NS, "deviceProperties": [{"id": 0, "name": "Test GPU"}]}
    return {
        f"{folder}rank{rank}.pt.trace.json": trace(events, **header),
        f"{folder}rank{rank}.window.json": json.dumps(facts),
    }


def step_log(durations_ms, profiled=(2, 3, 4, 5)):
    """From step 1 on."""
    rows = (f"{at},{round(each * 1e6)},{int(at in profiled)}\n" for at, each in enumerate(durations_ms, 1))
    return {"rank0.steps.csv": "step,duration_ns,profiler_on\n" + "".join(rows)}


def in_one_line(content):
    """A recording with this trace, all of whose steps run the second line of `SCRIPT`."""
    marks = [each for each in json.loads(content)["traceEvents"] if each["name"].startswith("ProfilerStep#")]
    edges = [
        round(1000 * time) for time in (*(each["ts"] for each in marks), marks[-1]["ts"] + marks[-1]["dur"])
    ]
    thread = {"id": 1, "runs_steps": True, "delays_ns": [0, edges[-1] - edges[0]], "lines": [1, -1]}
    own = {"first_step": int(marks[0]["name"].partition("#")[2]), "step_edges_ns": edges, "threads": [thread]}
    facts = json.loads(window()["rank0.window.json"]) | own
    return {"rank0.pt.trace.json": content, "rank0.window.json": json.dumps(facts)}
