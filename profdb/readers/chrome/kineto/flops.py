"""The flops of PyTorch's matrix products, convolutions and attention, from their recorded shapes."""

import json
from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

from profdb.readers.chrome.arguments import integer

Shapes = list[list[int]]
Formula = Callable[[Shapes, list[str]], float]


def flops_of(op: str, dims: Any, concrete: Any) -> float | None:
    """None where the shapes or settings were not recorded."""
    try:
        shapes = [_shape(sizes) for sizes in dims[:4]]
        return float(COUNTED_OPS[op](shapes, concrete)) or None
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError):
        return None


def _shape(sizes: list[object]) -> list[int]:
    """Empty for an argument that is no tensor."""
    known = [size for size in map(integer, sizes[:20]) if size is not None and size >= 0]
    return known if len(known) == len(sizes) else []


def _product(first: int, shapes: Shapes, _: list[str]) -> float:
    left, right = shapes[first], shapes[first + 1]
    return 2 * prod(left) * (right[-1] if len(right) > 1 else 1) if left and right else 0


def _convolution(places: tuple[int, int, int, int | None], shapes: Shapes, concrete: list[str]) -> float:
    """`places` are the positions of the stride, padding, dilation and transposed arguments."""
    (batch, _, *sizes), (filters, channels, *window) = shapes[:2]
    if places[3] is not None and concrete[places[3]] == "True":
        return 2 * prod(shapes[0]) * channels * prod(window)
    # One number stands for every dimension.
    strides, paddings, dilations = (
        (json.loads(concrete[at]) * len(sizes))[: len(sizes)] for at in places[:3]
    )
    outputs = (
        (size + 2 * int(padding) - int(dilation) * (width - 1) - 1) // int(stride) + 1
        for size, width, stride, padding, dilation in zip(
            sizes, window, strides, paddings, dilations, strict=True
        )
    )
    return max(2 * batch * filters * prod(outputs) * channels * prod(window), 0)


def _convolution_backward(shapes: Shapes, concrete: list[str]) -> float:
    """As much again as the forward op, for each of the input's and the weight's gradients."""
    gradient, inputs, weight = shapes[:3]
    wanted = json.loads(concrete[10].lower())[:2].count(True)
    return (
        2 * prod(inputs if concrete[7] == "True" else gradient) * prod(weight[1:]) * wanted if weight else 0
    )


def _old_convolution_backward(shapes: Shapes, _: list[str]) -> float:
    """For the gradient of the input, the only one whose recorded arguments show the weight's shape."""
    gradient, weight = shapes[1:3]
    return 2 * prod(gradient) * prod(weight[1:]) if gradient and weight else 0


def _attention(first: int, length_axis: int, shapes: Shapes, _: list[str]) -> float:
    """Two matrix products forward and five backward. A causal mask takes nothing off."""
    query, key, value = shapes[first : first + 3]
    if len(query) < 3 or (length_axis == -3 and len(query) < 4):
        return 0
    scores = prod(query[:-1]) * key[length_axis]
    return 2 * scores * (3 * query[-1] + 2 * value[-1] if first else query[-1] + value[-1])


def _named(names: str, formula: Formula) -> dict[str, Formula]:
    return {f"aten::{name}": formula for name in names.split()}


_FUSED_ATTENTION = [
    f"_scaled_dot_product_{kind}"
    for kind in ("flash_attention", "efficient_attention", "cudnn_attention", "flash_attention_for_cpu")
]
COUNTED_OPS = {
    **_named("mm bmm mv dot _scaled_mm _int_mm", partial(_product, 0)),
    **_named("addmm baddbmm addbmm addmv _addmm_activation", partial(_product, 1)),
    **_named("convolution _convolution", partial(_convolution, (3, 4, 5, 6))),
    **_named("mkldnn_convolution miopen_convolution", partial(_convolution, (4, 3, 5, None))),
    **_named("cudnn_convolution", partial(_convolution, (3, 2, 4, None))),
    **_named("convolution_backward", _convolution_backward),
    **_named("cudnn_convolution_backward_input", _old_convolution_backward),
    **_named(" ".join(["scaled_dot_product_attention", *_FUSED_ATTENTION]), partial(_attention, 0, -2)),
    **_named(" ".join(f"{name}_backward" for name in _FUSED_ATTENTION), partial(_attention, 1, -2)),
    **_named("_flash_attention_forward _efficient_attention_forward", partial(_attention, 0, -3)),
    **_named("_flash_attention_backward _efficient_attention_backward", partial(_attention, 1, -3)),
}
