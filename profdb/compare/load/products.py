"""What tells one model from another: its products, which compiling and renaming leave alone."""

from collections import defaultdict
from functools import lru_cache
from math import isclose
from typing import NamedTuple

from profdb.compare.load.calls import Call
from profdb.compare.load.samples import Sample
from profdb.compare.thresholds import MOST, NEARLY_ALL, NOTABLE
from profdb.model.kernel_families import CONVOLUTION, MATMUL
from profdb.model.tensors import parse_shapes


class Products(NamedTuple):
    calls: float
    flops: float
    # These are parts of the products' time.
    convolving: float
    by_weights: dict[str, float]


def weights_of(call: Call) -> tuple[int | None, ...]:
    """The sizes of a forward product's parameters. Empty if it has none, as between two activations."""
    return _weights(call.shapes, call.category) if call.is_product and call.is_forward else ()


@lru_cache(2**12)
def _weights(shapes: str, category: str) -> tuple[int | None, ...]:
    matrices = [shape for shape in parse_shapes(shapes) if len(shape) > 1]
    if len(matrices) < 2:
        return ()
    has_weights = category == CONVOLUTION or (category == MATMUL and len(matrices[1]) == 2)
    return matrices[1] if has_weights else ()


def products_of(sample: Sample, calls: list[Call]) -> Products:
    count = flops = convolving = whole = unknown = 0.0
    by_weights: dict[str, float] = defaultdict(float)
    columns = (each.tolist() for each in (sample.call, sample.calls, sample.cost, sample.mean))
    for code, its_calls, cost, amount in zip(*columns, strict=True):
        if (call := calls[code]).is_product:
            count, flops, whole = count + its_calls, flops + cost, whole + amount
            convolving += amount * (call.category == CONVOLUTION)
            if amount and (weights := weights_of(call)):
                by_weights[str(sorted(size or 0 for size in weights))] += amount
            unknown += amount * (not call.shapes)
    shares = {
        weights: amount / (sum(by_weights.values()) + unknown) for weights, amount in by_weights.items()
    }
    return Products(count, flops, convolving / (whole or 1), shares)


def are_of_one_model(one: Products, other: Products) -> bool | None:
    """None where the products do not tell."""
    if not (one.calls and other.calls):
        return None
    if any(a.convolving > MOST and not b.convolving for a, b in ((one, other), (other, one))):
        return False
    shared = one.by_weights.keys() & other.by_weights.keys()
    if (
        max(sum(each.by_weights[weights] for weights in shared) for each in (one, other)) >= MOST
        or isclose(one.calls, other.calls, rel_tol=NOTABLE)
        or (one.flops and isclose(one.flops, other.flops, rel_tol=NOTABLE))
    ):
        return True
    return False if all(sum(each.by_weights.values()) > NEARLY_ALL for each in (one, other)) else None
