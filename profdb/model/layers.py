"""The names of layers: paths of levels, joined by `/`."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate, takewhile

from profdb.model import limits

NO_LAYER = "(no layer)"
# A number that ends a level. The `2` of `Conv2d` is part of its name.
_NUMBER = re.compile(r"(?<!\d)\d+(?=[/.]|$)")


def levels(layer: str) -> list[str]:
    return layer.split("/", limits.LAYER_DEPTH)


@lru_cache(2**16)
def enclosing(layer: str) -> tuple[str, ...]:
    """From the outermost layer down to this one."""
    return tuple(accumulate(levels(layer), lambda path, name: f"{path}/{name}"))


def lies_in(layer: str, outer: str) -> bool:
    return f"{layer}/".startswith(f"{outer}/")


def common_layer(layers: Iterable[str]) -> str:
    """The deepest layer that holds them all; empty if none does."""
    shared = takewhile(lambda names: len(set(names)) == 1, zip(*map(levels, layers), strict=False))
    return "/".join(names[0] for names in shared)


@lru_cache(2**16)
def unnumbered(layer: str) -> str:
    """`block_*/ffn` for `block_3/ffn`: what the repeats of a layer share, as a glob."""
    return _NUMBER.sub("*", layer)


def shared_name(layers: Iterable[str]) -> str:
    """For layers with one unnumbered name: a glob with a star only where they differ."""
    by_level = zip(*map(levels, layers), strict=True)
    return "/".join(names[0] if len(set(names)) == 1 else unnumbered(names[0]) for names in by_level)


def is_telling(name: str) -> bool:
    """False for a name such as `*`, which the numbered children of an unnamed sequence share."""
    return any(map(str.isalnum, name))


def natural_order(name: str) -> list[tuple[int, str]]:
    """Sorts `block_2` before `block_10`."""
    return [(len(part) * part.isdecimal(), part) for part in re.split(r"(\d+)", name)]


def numbered_among_siblings(modules: Iterable[str]) -> dict[str, str]:
    """PyTorch counts a class's instances over the whole model, so one more renames all later ones.

    Takes the paths of modules, and gives each one's own name as counted among its parent's children.
    """
    names, counts = {}, Counter[tuple[str, str]]()
    for path in sorted(modules, key=natural_order):
        parent, _, name = path.rpartition("/")
        kind, _, number = name.rpartition("_")
        names[path] = f"{kind}_{counts[parent, kind]}" if kind and number.isdecimal() else name
        counts[parent, kind] += 1
    return names
