"""A program whose host and GPU keep their own time, so that taking a fault out shows what that really saves."""

from contextlib import contextmanager

from tests.builders.kineto import annotation, kernel, span, step, trace

CALL_US, DELAY_US = 10, 5


class Program:
    def __init__(self):
        self.events, self.now, self.gpu_free = [], 1000, 0

    @contextmanager
    def inside(self, name, category="user_annotation", **args):
        start = self.now
        yield
        self.events.append(span(name, start, self.now - start, category, **args))

    def python(self, duration):
        self.now += duration

    def annotated(self, name, duration):
        self.events.append(annotation(name, self.now, duration))
        self.now += duration

    def call(self, name, duration, **args):
        self.events.append(span(name, self.now, duration, "cuda_runtime", **args))
        self.now += duration

    def run(self, op, duration, name="work", shapes=(), dtype="c10::BFloat16", category="kernel"):
        with self.inside(op, "cpu_op", Input_Dims=list(shapes), Input_type=[dtype] * len(shapes)):
            self.now += 1
            self.call("cudaLaunchKernel", CALL_US - 2, correlation=(correlation := len(self.events) + 1))
            start = max(self.now + DELAY_US, self.gpu_free)
            self.events.append(kernel(name, start, duration, correlation) | {"cat": category})
            self.gpu_free = start + duration
            self.now += 1

    def item(self):
        with self.inside("aten::item", "cpu_op"):
            self.now += 1
            self.call("cudaStreamSynchronize", max(self.gpu_free - self.now, 0) + 2)
            self.now += 1


def training(body, steps=6):
    """A trace in which `body(program)` is each step."""
    program = Program()
    for number in range(steps):
        start = program.now
        body(program)
        program.events.append(step(number, start, program.now - start))
    return trace(program.events, deviceProperties=[{"id": 0, "name": "NVIDIA A100-SXM4-80GB"}])
