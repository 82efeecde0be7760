"""The parts of a GPU kernel's name."""

import re


def qualified_name(kernel: str) -> str:
    """`void at::native::fill<float>(int)` is `at::native::fill`."""
    named = re.sub(r"\(anonymous namespace\)|<unnamed>", "", kernel)
    return re.split(r"[<(]", named.removeprefix("void "))[0].strip()


def function_name(kernel: str) -> str:
    """`void at::native::fill<float>(int)` is a `fill`."""
    return qualified_name(kernel).rpartition("::")[2] or kernel
