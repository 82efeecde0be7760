"""An inference server that replays graphs, and the trace of their capture."""

from tests.builders.gpu_program import Program
from tests.builders.kineto import kernel, trace

H100 = [{"id": 0, "name": "NVIDIA H100 80GB HBM3"}]
NORM, PRODUCT, ATTENTION = "rms_norm_kernel", "nvjet_tst_64x8_64x16_TNT", "flash::flash_fwd_splitkv_kernel"
LAYERS, HEADS, WIDTH = 2, 4, 64


def decode(requests):
    return f"execute_context_0(0)_generation_{requests}({requests})"


def prefill(tokens):
    return f"execute_context_1({tokens})_generation_0(0)"


def replay(program, kernels, gap=0, order=None):
    """`kernels` has names and durations. With `order`, they run in that order, and state their nodes."""
    program.call("cudaGraphLaunch", 20, correlation=(correlation := len(program.events) + 1))
    for node in order or range(len(kernels)):
        name, duration = kernels[node]
        start = max(program.now + 5, program.gpu_free + gap)
        stated = {"graph_node_id": 7 << 32 | node} if order else {}
        program.events.append(
            kernel(name, start, duration, correlation, grid=[8, 1, 1], block=[128, 1, 1], **stated)
        )
        program.gpu_free = start + duration


def model_kernels(tokens, attention_us=100):
    return [(NORM, 10), (PRODUCT, 200 + tokens), (ATTENTION, attention_us), (PRODUCT, 300 + tokens)] * LAYERS


def serve(steps, between=0, gap=0, order=None, program=None):
    """`steps` has each one's marker and kernels."""
    program = program or Program()
    for marker, kernels in steps:
        with program.inside(marker):
            replay(program, kernels, gap, order)
        program.item()
        program.python(between)
    return trace(program.events, deviceProperties=H100)


def capture(program, tokens):
    def launch(op, *shapes):
        with program.inside(
            op, "cpu_op", Input_Dims=list(shapes), Input_type=["c10::BFloat16"] * len(shapes)
        ):
            program.python(1)
            program.call("cudaLaunchKernel", 5, correlation=len(program.events) + 1)
            program.python(1)

    with program.inside(f"capture_{tokens}_FULL"):
        program.call("cudaStreamBeginCapture", 5)
        for layer in range(LAYERS):
            with program.inside(f"nn.Module: Block_{layer}", "python_function"):
                launch("_C::rms_norm", [tokens, 256])
                launch("aten::mm", [tokens, 256], [256, 768])
                launch("vllm::unified_attention", *[[tokens, HEADS, WIDTH]] * 3)
                launch("aten::mm", [tokens, 256], [256, 1024])
        program.call("cudaStreamEndCapture", 5)
    return program


def capture_trace(tokens):
    return trace(capture(Program(), tokens).events, deviceProperties=H100)
