"""The text of the lines that a window names, so that nobody needs the repository to read or compare them."""

from __future__ import annotations

import ast
import os
import tokenize
import warnings
from collections.abc import Iterator
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

from ..folder.files import line_digest
from ..messages import reported
from ..secrets.masking import masked, masked_code
from .own_code import own_modules

_TEXT_CHARACTERS = 300
# A longer line is data. It is cut before it is masked, but so far out that nothing of the cut is kept.
_READ_CHARACTERS = 10 * _TEXT_CHARACTERS
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_OPERATIONS = (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.Attribute, ast.AugAssign)


class _Source:
    def __init__(self, path: str) -> None:
        with tokenize.open(path) as file, warnings.catch_warnings():
            # The import has given these already.
            warnings.simplefilter("ignore")
            written = file.read()
            tree = ast.parse(written)
        lines = [line.strip()[:_READ_CHARACTERS] for line in written.split("\n")]
        self.functions = ["<module>"] * len(lines)
        self.operations: set[int] = set()
        in_strings: set[int] = set()
        pending: list[tuple[ast.AST, str]] = [(tree, "")]
        while pending:
            node, function = pending.pop()
            first, last = getattr(node, "lineno", 0), getattr(node, "end_lineno", 0)
            if isinstance(node, _DEFINITIONS):
                function = f"{function}.{node.name}".lstrip(".")
                first = min([first, *(each.lineno for each in node.decorator_list)])
                self.functions[first - 1 : last] = [function] * (last - first + 1)
            elif isinstance(node, _OPERATIONS):
                self.operations |= {first, last}
            elif isinstance(node, (ast.Constant, ast.JoinedStr)):
                in_strings.update(range(first + 1, last + 1))
            pending += [(child, function) for child in ast.iter_child_nodes(node)]
        self.texts = [
            masked_code(masked(line) if number in in_strings else line)[:_TEXT_CHARACTERS]
            for number, line in enumerate(lines, 1)
        ]


class Sources:
    """Each file is read once, since it may be edited while the job runs."""

    def __init__(self, roots: tuple[str, ...], started_ns: int) -> None:
        self._roots, self._started_ns = [Path(root).resolve() for root in roots], started_ns
        self._read: dict[str, _Source | None] = {}

    def get(self, path: str) -> _Source | None:
        if path not in self._read:
            self._read[path] = None
            with reported(f"The lines of {self.name(path)} are recorded without their text"):
                if Path(path).stat().st_mtime_ns > self._started_ns:
                    raise ValueError("the file was edited after the job began")
                self._read[path] = _Source(path)
        return self._read[path]

    def name(self, path: str) -> str:
        whole = Path(path).resolve()
        root = next(filter(whole.is_relative_to, self._roots), self._roots[-1])
        return Path(os.path.relpath(whole, root)).as_posix()


class LineTable:
    """The `files` and `lines` of one window."""

    def __init__(self, sources: Sources) -> None:
        self._sources, self.name = sources, sources.name
        self._lines: dict[tuple[str, int], int] = {}

    def index(self, path: str, number: int) -> int:
        return self._lines.setdefault((os.path.abspath(path), number), len(self._lines))  # noqa: PTH100

    def add_lines_named_by(self, trace: Path) -> None:
        """Which of a file's lines the trace names would take a decoder, so all with an operation are kept."""
        for path in sorted(set(_paths_in(trace, tuple(map(os.fsencode, own_modules()))))):
            source = self._sources.get(path)
            for number in sorted(source.operations) if source else ():
                self.index(path, number)

    def content(self) -> dict[str, Any]:
        paths = {path: index for index, path in enumerate(dict.fromkeys(path for path, _ in self._lines))}
        files, lines = [], []
        for path in paths:
            source = self._sources.get(path)
            digests = "".join(map(line_digest, source.texts)) if source else None
            files.append({"file": self.name(path), "path": path, "digests": digests})
        for path, number in self._lines:
            line: dict[str, Any] = {"file": paths[path], "number": number, "function": None, "text": None}
            source = self._sources.get(path)
            if source and 1 <= number <= len(source.texts):
                line |= {"function": source.functions[number - 1], "text": source.texts[number - 1]}
            lines.append(line)
        return {"files": files, "lines": lines}


def _paths_in(trace: Path, paths: tuple[bytes, ...]) -> Iterator[str]:
    longest = max(map(len, paths), default=0)
    with trace.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        end = 0
        while (found := content.find(b".py", end)) >= 0:
            end = found + len(b".py")
            before = content[max(end - longest, 0) : end]
            if before.endswith(paths):
                yield from map(os.fsdecode, filter(before.endswith, paths))
