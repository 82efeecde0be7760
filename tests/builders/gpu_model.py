"""PyTorch traces of a transformer that trains on a GPU, and the changes that GPU engineers make to one."""

from contextlib import nullcontext
from dataclasses import dataclass
from math import ceil, prod

from tests.builders.gpu_program import Program, training
from tests.builders.kineto import kernel

WIDTH, HEADS = 512, 8
TYPES = {
    "float32": ("float", "ampere_sgemm", 1),
    "bfloat16": ("c10::BFloat16", "ampere_bf16_s16816gemm", 0.25),
}


@dataclass
class GpuModel:
    blocks: int = 4
    batch: int = 16
    length: int = 128
    width: int = WIDTH
    accumulation: int = 1
    dtype: str = "float32"
    # The kernel of fused attention, or None for products and a softmax.
    attention: str | None = "flash_fwd_kernel"
    dropout: bool = False
    # Their rank.
    adapters: int = 0
    compiled: bool = False
    graphs: bool = False
    # The tile in the name of the products' kernels, and how long they then take.
    tile: tuple = ("128x64", 1)
    # Microseconds of one more kernel in each step, of waiting for input, and of Python before each op.
    extra_us: float = 0
    input_us: float = 0
    python_us: float = 0
    # A factor on the time of every kernel, and on those of single ops.
    pace: float = 1
    slower: tuple = ()
    has_shapes: bool = True
    has_layers: bool = True
    device: str = "NVIDIA A100-SXM4-80GB"
    steps: int = 5

    def trace(self):
        text = training(lambda program: _Step(self, program).run(), self.steps)
        return text.replace("NVIDIA A100-SXM4-80GB", self.device)


class _Step:
    def __init__(self, model, program: Program):
        self.model, self.program, self.replay = model, program, None
        self.type, self.gemm, self.cost = TYPES[model.dtype]

    def run(self):
        model, program = self.model, self.program
        program.annotated("load_batch", 1 + model.input_us)
        for _ in range(model.accumulation):
            self.op(
                "aten::embedding",
                "indexSelectLargeIndex",
                [[1000, model.width], [model.batch, model.length]],
                20,
            )
            if model.graphs:
                self.replay = len(program.events) + 1
                program.call("cudaGraphLaunch", 10, correlation=self.replay)
            for number in range(model.blocks):
                with self.layer(f"block_{number}"):
                    self.block()
            self.replay = None
        if model.extra_us:
            self.op("aten::sort", "radixSort", [[7]], model.extra_us)
        with program.inside("Optimizer.step#AdamW.step"):
            for _ in range(model.blocks):
                self.op(
                    "aten::_fused_adamw_",
                    "multi_tensor_apply_kernel<FusedAdam>",
                    [[model.width] * 2],
                    100,
                    "float",
                )
        program.item()

    def block(self):
        model = self.model
        rows, heads = model.batch * model.length, [model.batch, HEADS, model.length, model.width // HEADS]
        with self.layer("attn"):
            self.linear(rows, model.width, 3 * model.width)
            self.attend(heads)
            if model.adapters:
                with self.layer("lora"):
                    self.linear(rows, model.width, model.adapters)
                    self.linear(rows, model.adapters, model.width)
        with self.layer("mlp"):
            self.linear(rows, model.width, 2 * model.width)
            self.pointwise(["gelu", "mul", "add"], [model.batch, model.length, 2 * model.width])
            self.linear(rows, 2 * model.width, model.width)

    def attend(self, heads):
        model, scores = self.model, [*heads[:3], heads[2]]
        time = prod(scores) / 2e4 * self.cost
        if model.attention and not model.dropout:
            slowness = 1 if "flash" in model.attention else 2
            self.op(
                "aten::_scaled_dot_product_attention",
                f"{model.attention}<{self.type}>",
                [heads] * 3,
                time * slowness,
            )
            return
        flat = [heads[0] * heads[1], *heads[2:]]
        self.op("aten::bmm", f"{self.gemm}_32x32_tn", [flat, [flat[0], flat[2], flat[1]]], time)
        self.op("aten::_softmax", f"softmax_warp_forward<{self.type}>", [scores], time)
        if model.dropout:
            self.op("aten::native_dropout", "fused_dropout_kernel", [scores], time)
        self.op("aten::bmm", f"{self.gemm}_32x32_nn", [[flat[0], flat[1], flat[1]], flat], time)

    def linear(self, rows, inputs, outputs):
        if self.model.dtype != "float32":
            self.op(
                "aten::copy_",
                "elementwise_kernel<direct_copy_kernel>",
                [[inputs, outputs]] * 2,
                12,
                [self.type, "float"],
            )
        tile, slowness = self.model.tile
        time = rows * inputs * outputs / 4e6 * self.cost * slowness
        self.op("aten::mm", f"{self.gemm}_{tile}_nn", [[rows, inputs], [inputs, outputs]], time)

    def pointwise(self, ops, shape):
        if self.model.compiled:
            name = f"triton_poi_fused_{'_'.join(ops)}_0"
            self.op(name, name, [shape], prod(shape) / 4e4)
            return
        for op in ops:
            self.op(
                f"aten::{op}", f"vectorized_elementwise_kernel<{op}<{self.type}>>", [shape], prod(shape) / 4e4
            )

    def layer(self, name):
        return self.program.inside(name) if self.model.has_layers and not self.replay else nullcontext()

    def op(self, op, name, shapes, time, types=None):
        model, program = self.model, self.program
        time = round(time * model.pace * dict(model.slower).get(op, 1), 3)
        types = types if isinstance(types, list) else [types or self.type] * len(shapes)
        launch = {"grid": [ceil(prod(shapes[0]) * shapes[-1][-1] / 4096), 1, 1], "block": [128, 1, 1]}
        args = {"Input_Dims": shapes, "Input_type": types} if model.has_shapes else {}
        correlation = self.replay or len(program.events) + 1
        if not self.replay:
            program.python(model.python_us)
            with program.inside(op, "cpu_op", **args):
                program.python(1)
                program.call("cudaLaunchKernel", 4, correlation=correlation)
                program.python(1)
        start = round(max(program.now + 2, program.gpu_free), 3)
        program.events.append(kernel(name, start, time, correlation, **launch))
        program.gpu_free = start + time
