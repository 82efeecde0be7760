"""The parts of a GPU kernel's name."""

import re
from collections.abc import Sequence


def qualified_name(kernel: str) -> str:
    """`void at::native::fill<float>(int)` is `at::native::fill`."""
    named = re.sub(r"\(anonymous namespace\)|<unnamed>", "", kernel)
    return re.split(r"[<(]", named.removeprefix("void "))[0].strip()


def function_name(kernel: str) -> str:
    """`void at::native::fill<float>(int)` is a `fill`."""
    return qualified_name(kernel).rpartition("::")[2] or kernel


def dimensions_of(grid: Sequence[object], block: Sequence[object]) -> tuple[str, str] | None:
    """A launch's blocks, and the threads of each, such as `[128,1,1]`. None unless all six are known."""
    is_known = len(grid) == len(block) == 3 and all(
        type(size) is int and size > 0 for size in (*grid, *block)
    )
    return (str(list(grid)).replace(" ", ""), str(list(block)).replace(" ", "")) if is_known else None
