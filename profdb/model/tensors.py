"""Shapes and element types, written alike for every framework."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

Shapes = tuple[tuple[int | None, ...], ...]
MOST_SHOWN = 12

# By name: the width in bits, and how PyTorch, C++, TensorFlow and XLA spell it.
_DTYPES = {
    "bool": (8, r"bool|pred"),
    "int4": (4, r"int4|s4"),
    "uint4": (4, r"uint4|u4"),
    "float4": (4, r"float4_e\dm\dfn|f4e.*"),
    "float4x2": (8, r"float4.*x2"),
    "int8": (8, r"q?int8|s8|(signed )?char"),
    "uint8": (8, r"q?uint8|u8|byte|unsigned char"),
    "float8": (8, r"float8.*|f8e.*"),
    "int16": (16, r"int16|s16|short( int)?"),
    "uint16": (16, r"uint16|u16|(short unsigned|unsigned short)( int)?"),
    "float16": (16, r"float16|f16|half"),
    "bfloat16": (16, r"bfloat16|bf16"),
    "int32": (32, r"q?int32|s32|int"),
    "uint32": (32, r"uint32|u32|unsigned( int)?"),
    "float32": (32, r"float32|f32|float"),
    "int64": (64, r"int64|s64|long( long)?( int)?|__int64"),
    "uint64": (64, r"uint64|u64|(long unsigned|unsigned long)( int)?"),
    "float64": (64, r"float64|f64|double"),
    "complex64": (64, r"complex64|c64|complexfloat|complex<float>"),
    "complex128": (128, r"complex128|c128|complexdouble|complex<double>"),
}


@lru_cache(2**10)
def dtype_named(spelling: str) -> str | None:
    """`bfloat16` for `c10::BFloat16`, `bf16` or `DT_BFLOAT16`. None for what is no element type."""
    plain = re.sub(r"^(struct )?(c10::|torch\.|dt_)|_ref$", "", spelling.lower())
    return next((name for name, (_, spelled) in _DTYPES.items() if re.fullmatch(spelled, plain)), None)


def bits(dtype: str | None) -> int:
    """Zero where the type is unknown."""
    return _DTYPES[dtype][0] if dtype else 0


def size_bytes(elements: int, dtype: str | None) -> int:
    return -(-elements * bits(dtype) // 8)


def shapes_text(shapes: Iterable[Sequence[int | None]]) -> str:
    """`[256,192] [192,768]`, with a star for a size that varies."""
    return " ".join(f"[{','.join('*' if size is None else str(size) for size in shape)}]" for shape in shapes)


@lru_cache(2**14)
def parse_shapes(text: str) -> Shapes:
    return tuple(
        tuple(None if size == "*" else int(size) for size in shape[1:-1].split(",") if size)
        for shape in text.split()
    )


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    dtype: str | None = None
    # For a broadcast view: how many of its elements memory really holds.
    stored_elements: int | None = None

    @property
    def elements(self) -> int:
        return min(prod(self.shape), 2**60)

    @property
    def size_bytes(self) -> int:
        return size_bytes(self.elements if self.stored_elements is None else self.stored_elements, self.dtype)


def signature(inputs: Sequence[Tensor]) -> tuple[str, str] | None:
    """The columns `shapes` and `dtypes`. An op can take hundreds of tensors, and the first few tell it apart."""
    shown = inputs[:MOST_SHOWN]
    dtypes = (
        " ".join(tensor.dtype or "?" for tensor in shown) if any(tensor.dtype for tensor in shown) else ""
    )
    return (shapes_text(tensor.shape for tensor in shown), dtypes) if shown else None
