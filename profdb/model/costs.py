"""What one call of an op costs, from its shapes. Readers say which op it is, and all share these rules."""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from profdb.model.tensors import Tensor, bits


class Cost(NamedTuple):
    """Named as the columns of `op_metrics`. None is unknown."""

    flops: float | None = None
    normalized_flops: float | None = None
    bytes_accessed: float | None = None

    @property
    def amounts(self) -> tuple[tuple[str, float], ...]:
        return tuple((name, amount) for name, amount in self._asdict().items() if amount is not None)


def traffic(*tensors: Tensor) -> int | None:
    """Each input is read once, and each output written once."""
    return sum(tensor.size_bytes for tensor in tensors) if tensors and all(t.dtype for t in tensors) else None


def moving(*tensors: Tensor) -> Cost:
    """An op whose arithmetic is negligible beside its traffic."""
    return Cost(bytes_accessed=traffic(*tensors))


def multiplying(multiply_adds: float, dtype: str | None, tensors: Iterable[Tensor] = ()) -> Cost:
    """Hardware multiplies 8-bit values twice as fast as 16-bit ones, and 4-bit ones four times."""
    if not 0 < multiply_adds < 1e30:
        return Cost()
    width = 4 if dtype == "float4x2" else min(bits(dtype) or 16, 16)
    return Cost(2.0 * multiply_adds, 2.0 * multiply_adds * width / 16, traffic(*tensors))


def product_steps(result: Tensor, contracted: int) -> int:
    """The multiply-adds of a matrix product, batched or not."""
    return result.elements * contracted


def convolution_steps(output: Tensor, weight: Tensor, output_features: int) -> int:
    """Each of the two gradients takes as many again. For a transposed convolution, give its input."""
    return output.elements * weight.elements // output_features


def convolved_size(size: int, window: int, stride: int, padding: int, dilation: int) -> int:
    return max((size + 2 * padding - dilation * (window - 1) - 1) // stride + 1, 0)


def attention_steps(query: Tensor, keys: float, value_width: int, is_backward: bool) -> float:
    """Two matrix products forward and five backward. `keys` is how many a query attends to."""
    *rows, width = query.shape
    return prod(rows) * keys * (3 * width + 2 * value_width if is_backward else width + value_width)


def causal_keys(queries: float, keys: float, is_aligned_to_end: bool) -> float:
    """The keys that a query sees on average under a causal mask, whose hidden part a fused kernel skips."""
    triangle = min(queries, keys) ** 2 / 2
    is_cut_off = keys > queries if is_aligned_to_end else queries > keys
    return keys - triangle / queries if is_cut_off else triangle / queries


def broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    rank = max(map(len, shapes), default=0)
    padded = ((1,) * (rank - len(shape)) + shape for shape in shapes)
    return tuple(max(sizes) * (0 not in sizes) for sizes in zip(*padded, strict=True))
