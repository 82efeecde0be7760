"""Which of PyTorch's ops are products, convolutions, attention or elementwise, and where their arguments stand."""

import json
import re
from collections.abc import Callable
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple

from profdb.model import costs
from profdb.model.costs import Cost
from profdb.model.tensors import Tensor, bits


class Call(NamedTuple):
    # By position. A list of tensors, and a number, are None here.
    arguments: list[Tensor | None]
    # Every tensor, those in lists too.
    tensors: list[Tensor]
    # The numbers, flags and lists of numbers, as text by position.
    concrete: Any = None
    # Traces from 2021 have no concrete inputs. Another op's arguments can then show a convolution's result.
    result: Tensor | None = None

    def at(self, *positions: int) -> list[Tensor]:
        found = [tensor for at in positions if (tensor := self.arguments[at])]
        if len(found) < len(positions):
            raise LookupError(positions)
        return found

    def stated(self, position: int) -> Any:
        return json.loads(self.concrete[position].lower())

    def stated_or(self, position: int, default: Any) -> Any:
        try:
            return self.stated(position)
        except (LookupError, TypeError, ValueError, AttributeError):
            return default


Formula = Callable[[Call], Cost]
# Packed sequences whose longest is within this factor of their mean cost at most as much more than equal ones.
_EVEN_LENGTHS = 1.1
# Transformer Engine's ops that launch their products themselves, and how many products each has.
FUSED_LAYERS = {"_Linear": 1, "_LayerNormLinear": 1, "_LayerNormMLP": 2}


def cost_of(op: str, call: Call) -> Cost:
    """Unknown where the op is, or where its shapes or settings were not recorded."""
    try:
        return formula(call) if (formula := _formula(op)) else Cost()
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, StopIteration):
        return Cost()


def needs_settings(op: str) -> bool:
    """Other ops' concrete inputs, such as a learning rate, change from call to call and cost nothing."""
    return "conv" in op or "attention" in op or op.startswith(("aten::sum", "aten::mean", "aten::am"))


def _product(first: int, call: Call) -> Cost:
    left, right = call.at(first, first + 1)
    # A pair of 4-bit values is one element.
    contracted = left.shape[-1] * (2 if left.dtype == "float4x2" else 1)
    dtype = left.dtype and ("bfloat16" if bits(left.dtype) <= 8 else left.dtype)
    result = Tensor(left.shape[:-1] + right.shape[1:][-1:], dtype)
    steps = costs.product_steps(result, contracted)
    return costs.multiplying(steps, left.dtype, [*call.at(*range(first + 2)), result])


def _grouped_product(call: Call) -> Cost:
    """Where one side has no axis of groups, each of its rows or columns meets one group."""
    left, right = call.at(0, 1)
    rows = left.shape[-2:-1] if len(right.shape) < len(left.shape) else left.shape[:-1]
    result = Tensor((*rows, right.shape[-1]), left.dtype and "bfloat16")
    return costs.multiplying(costs.product_steps(result, left.shape[-1]), left.dtype, [left, right, result])


def _convolution(places: tuple[int, int, int, int | None], call: Call) -> Cost:
    """`places` are the positions of the stride, padding, dilation and transposed arguments."""
    inputs, weight = call.at(0, 1)
    (batch, _, *sizes), (filters, _, *window) = inputs.shape, weight.shape
    if call.result is None and places[3] is not None and call.stated(places[3]):
        return costs.multiplying(costs.convolution_steps(inputs, weight, filters), inputs.dtype)
    if (output := call.result) is None:
        # One number stands for every dimension.
        settings = ((call.stated(at) * len(sizes))[: len(sizes)] for at in places[:3])
        spatial = (
            costs.convolved_size(*map(int, each)) for each in zip(sizes, window, *settings, strict=True)
        )
        output = Tensor((batch, filters, *spatial), inputs.dtype)
    return costs.multiplying(
        costs.convolution_steps(output, weight, filters), inputs.dtype, [*call.tensors, output]
    )


def _convolution_backward(call: Call) -> Cost:
    gradient, inputs, weight = call.at(0, 1, 2)
    wanted = [
        tensor for tensor, is_wanted in zip((inputs, weight), call.stated(10), strict=False) if is_wanted
    ]
    steps = costs.convolution_steps(inputs if call.stated(7) else gradient, weight, weight.shape[0])
    return costs.multiplying(steps * len(wanted), inputs.dtype, [gradient, inputs, weight, *wanted])


def _old_input_gradient(call: Call) -> Cost:
    gradient, weight = call.at(1, 2)
    return costs.multiplying(costs.convolution_steps(gradient, weight, weight.shape[0]), weight.dtype)


def _old_weight_gradient(call: Call) -> Cost:
    if (weight := call.result) is None:
        return Cost()
    steps = costs.convolution_steps(call.at(1)[0], weight, weight.shape[0])
    return costs.multiplying(steps, weight.dtype, [*call.tensors, weight])


def _attention(
    first: int,
    length_axis: int,
    offsets_at: int | None,
    causal_at: int,
    call: Call,
    window_at: int | None = None,
    aligns_to_end: bool = False,
) -> Cost:
    """`offsets_at` is where the keys' offsets stand, if sequences are packed end to end.

    `causal_at` is where a flag stands, or a type of mask: 1 aligns it to the first key, and 2 to the last.
    """
    query, key, value = call.at(first, first + 1, first + 2)
    queries: float = query.shape[length_axis]
    keys: float = key.shape[length_axis]
    if (
        offsets_at
        and (offsets := call.arguments[offsets_at : offsets_at + 1])
        and offsets[0]
        and offsets[0].shape
    ):
        # Only the longest length is recorded, so the cost is known only where all are about equal.
        sequences = offsets[0].elements - 1
        queries, keys = queries / sequences, keys / sequences
        if call.stated_or(offsets_at + 2, 0) > _EVEN_LENGTHS * keys:
            return Cost()
    elif length_axis == -3 and len(query.shape) < 4:
        return Cost()
    if window_at and 0 < call.stated_or(window_at, 0) < keys - 1:
        return Cost()
    if mask := call.stated_or(causal_at, False):
        keys = costs.causal_keys(queries, keys, aligns_to_end or mask == 2)
    output = Tensor((*query.shape[:-1], value.shape[-1]), query.dtype)
    moved = [query, key, value, output] * (2 if first else 1)
    return costs.multiplying(
        costs.attention_steps(query, keys, value.shape[-1], bool(first)), query.dtype, moved
    )


def _fused_layer(op: str, call: Call) -> Cost:
    """Transformer Engine's layers. Its versions order and repeat their arguments differently."""
    matrices = [tensor for tensor in call.tensors if len(tensor.shape) >= 2]
    if op == "_Linear":
        # The weight stands first, unless that has a batch's three axes.
        inputs = (
            matrices[0]
            if len(matrices[0].shape) > 2
            else next((each for each in matrices if each.shape != matrices[0].shape), matrices[0])
        )
    else:
        inputs = matrices[0]
    matrices.remove(inputs)
    weights = [next(each for each in matrices if each.shape[1:] == inputs.shape[-1:])]
    if op == "_LayerNormMLP":
        matrices.remove(weights[0])
        # A gated activation halves the width.
        widths = weights[0].shape[0], weights[0].shape[0] // 2
        weights.append(
            next(each for each in matrices if each.shape[0] == inputs.shape[-1] and each.shape[1] in widths)
        )
    output = Tensor((*inputs.shape[:-1], weights[-1].shape[0]), inputs.dtype)
    steps = prod(inputs.shape[:-1]) * sum(weight.elements for weight in weights)
    return costs.multiplying(steps, inputs.dtype, [inputs, *weights, output])


def _elementwise(inputs: int, call: Call, dtype: str | None = None) -> Cost:
    """The result has the widest type among the inputs that are no single numbers, and a float beats an integer."""
    if any(call.arguments[inputs:][-1:]) and call.tensors[-1].shape:
        # The caller gave the result its place, with `out=`.
        return _as_given(call)
    sized = [tensor for tensor in call.tensors if tensor.shape] or call.tensors
    widest = max(sized, key=lambda tensor: ("float" in (tensor.dtype or ""), bits(tensor.dtype)))
    result = Tensor(costs.broadcast(*(tensor.shape for tensor in sized)), dtype or widest.dtype)
    return costs.moving(*call.tensors, result)


def _like_first(call: Call) -> Cost:
    return costs.moving(*call.tensors, Tensor(*call.tensors[0][:2]))


def _reduction(call: Call) -> Cost:
    source = call.tensors[0]
    try:
        axes = {axis % len(source.shape) for axis in call.stated(1)}
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError):
        axes = set(range(len(source.shape)))
    kept = tuple(size for axis, size in enumerate(source.shape) if axes and axis not in axes)
    return costs.moving(source, Tensor(kept, source.dtype))


def _copy(call: Call) -> Cost:
    return costs.moving(*call.at(0, 1))


def _as_given(call: Call) -> Cost:
    """The outputs are among the arguments."""
    return costs.moving(*call.tensors)


def _joining(call: Call) -> Cost:
    if any(call.arguments[2:]):
        return _as_given(call)
    return costs.moving(*call.tensors, *(Tensor(*tensor[:2]) for tensor in call.tensors))


def _lookup(call: Call) -> Cost:
    table, indices = call.at(0, 1)
    rows = Tensor((indices.elements, prod(table.shape[1:])), table.dtype)
    return costs.moving(indices, rows, rows)


_UNARY = (
    r"neg|exp|exp2|expm1|log|log1p|log2|r?sqrt|reciprocal|abs|sign|sin|cos|erf|tanh|sigmoid|floor|ceil|round|"
    r"bitwise_not|(leaky_)?relu|[gs]?elu|silu|mish|softplus|hard(tanh|swish|sigmoid)|threshold"
)
_BINARY = (
    r"add|r?sub|mul|div|pow|clamp_(min|max)|maximum|minimum|remainder|bitwise_(and|or|xor)|prelu|mse_loss"
)
_FORMULAS: dict[str, Formula] = {
    r"mm|bmm|mv|dot|_scaled_mm(_v2)?|_int_mm": partial(_product, 0),
    r"(addmm|baddbmm|addbmm|addmv)_?|_addmm_activation": partial(_product, 1),
    r"(_scaled)?_grouped_mm(_v2)?": _grouped_product,
    r"_?convolution": partial(_convolution, (3, 4, 5, 6)),
    r"(mkldnn|miopen|miopen_depthwise)_convolution": partial(_convolution, (4, 3, 5, None)),
    r"cudnn_convolution": partial(_convolution, (3, 2, 4, None)),
    r"convolution_backward": _convolution_backward,
    r"cudnn_convolution_backward_input": _old_input_gradient,
    r"cudnn_convolution_backward_weight": _old_weight_gradient,
    r"scaled_dot_product_attention": partial(_attention, 0, -2, None, 5),
    r"_scaled_dot_product_flash_attention(_for_cpu)?": partial(_attention, 0, -2, None, 4),
    r"_scaled_dot_product_(efficient|cudnn)_attention": partial(_attention, 0, -2, None, 6),
    r"_scaled_dot_product_(flash|efficient)_attention_backward": partial(_attention, 1, -2, None, 11),
    r"_scaled_dot_product_flash_attention_for_cpu_backward": partial(_attention, 1, -2, None, 7),
    r"_scaled_dot_product_cudnn_attention_backward": partial(_attention, 1, -2, None, 14),
    r"_flash_attention_forward": partial(_attention, 0, -3, 4, 8, window_at=11, aligns_to_end=True),
    r"_flash_attention_backward": partial(_attention, 1, -3, 7, 11, window_at=15, aligns_to_end=True),
    r"_efficient_attention_forward": partial(_attention, 0, -3, 5, 9, window_at=13),
    r"_efficient_attention_backward": partial(_attention, 1, -3, 7, 14, window_at=18),
    rf"({_UNARY})_?": partial(_elementwise, 1),
    rf"(({_UNARY})_backward|{_BINARY})_?": partial(_elementwise, 2),
    r"(clamp|lerp|addcmul|addcdiv|where|masked_fill|mse_loss_backward)_?": partial(_elementwise, 3),
    r"isnan|isinf|logical_not": partial(_elementwise, 1, dtype="bool"),
    r"eq|ne|lt|le|gt|ge|logical_(and|or)": partial(_elementwise, 2, dtype="bool"),
    r"_(log_)?softmax(_backward_data)?|native_(layer|batch|group)_norm(_backward)?|_fused_rms_norm(_backward)?|"
    r"(cudnn|miopen)_batch_norm(_backward)?|native_dropout(_backward)?|cumsum|tri[lu]_?": _like_first,
    r"sum|mean|amax|amin|argmax|argmin|linalg_vector_norm|var_mean": _reduction,
    r"copy_": _copy,
    r"fill_|normal_|uniform_|bernoulli_": _as_given,
    r"cat": _joining,
    r"embedding": _lookup,
}


@lru_cache(2**12)
def _formula(op: str) -> Formula | None:
    if op.startswith("triton_"):
        return _as_given
    if op in FUSED_LAYERS:
        return partial(_fused_layer, op)
    namespace, _, name = op.partition("::")
    return next(
        (f for names, f in _FORMULAS.items() if namespace == "aten" and re.fullmatch(names, name)), None
    )
