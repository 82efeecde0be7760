"""The differences that one op's work can have from its baseline's."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from profdb.compare.naming import Unit
from profdb.compare.work.calls import Calls, Form
from profdb.model.tensors import parse_shapes


class Kind(Enum):
    NEW = auto()
    GONE = auto()
    CALLS = auto()
    SHAPES = auto()
    DTYPES = auto()
    KERNEL = auto()
    # Where shapes are not at hand or are free, but costs are.
    FLOPS = auto()


class Side(NamedTuple):
    form: Form
    calls: Calls


class Edit(NamedTuple):
    unit: Unit
    kind: Kind
    old: Side | None
    new: Side | None
    # Per step, at the baseline's speed.
    price_ps: float = 0

    @property
    def base_ps(self) -> float:
        return self.old.calls.time_ps if self.old else 0

    def size_changes(self) -> Iterator[tuple[int, int, int, int]]:
        """For other shapes: the tensor, the axis, and the size before and after."""
        if self.old and self.new and self.kind in (Kind.SHAPES, Kind.DTYPES):
            pairs = zip(parse_shapes(self.old.form.shapes), parse_shapes(self.new.form.shapes), strict=True)
            for tensor, shapes in enumerate(pairs):
                for axis, (before, after) in enumerate(zip(*shapes, strict=True)):
                    if before != after and before and after:
                        yield tensor, axis, before, after
