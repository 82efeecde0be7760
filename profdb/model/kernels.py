"""The parts of a GPU kernel's name."""

import re


def qualified_name(kernel: str) -> str:
    """`void at::native::fill<float>(int)` is `at::native::fill`."""
    return re.split(r"[<(]", kernel.replace("(anonymous namespace)", "").removeprefix("void "))[0].strip()


def function_name(kernel: str) -> str:
    """`void at::native::fill<float>(int)` is a `fill`."""
    return qualified_name(kernel).rpartition("::")[2] or kernel
