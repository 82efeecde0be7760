"""A batch as it is stored."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from profdb.compare.figures import RunFigures
from profdb.compare.naming import Unit
from profdb.compare.usual_steps import UsualStep
from profdb.model.aliases import Floats, Ints
from profdb.model.codes import Codes
from profdb.query.session import Session
from profdb.query.views import all_views

_INTS, _FLOATS = "<i8", "<f8"


class _Step(msgspec.Struct, array_like=True):
    # A position in the batch's `calls`.
    calls: int
    amounts: bytes
    least: bytes
    devices: int


class Entry(msgspec.Struct, array_like=True):
    figures: RunFigures
    digest: float | None
    step: _Step | None


class Batch(msgspec.Struct):
    version: int
    # By the key of the run.
    entries: dict[str, Entry]
    # Most batches name the same units, so they are decoded only where they differ.
    units: bytes
    # The units that ran, and how often. Most runs agree in that.
    calls: list[tuple[bytes, bytes]]


def current_version(session: Session) -> int:
    """A digest of all that a batch depends on: the code that compares, the views, and DuckDB's own hash."""
    code = [path.read_text("utf-8") for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    text = "".join([*code, *(view.sql for view in all_views().values())])
    version: int = session.rows("select hash($text)", text=text)[0][0]
    return version


def encoded(
    version: int, runs: dict[str, tuple[RunFigures, float | None, UsualStep | None]], units: list[Unit]
) -> bytes:
    """`runs` has each key's figures, digest of work, and usual step in time."""
    calls: Codes[tuple[bytes, bytes]] = Codes()
    ordered = sorted(units)
    position = {unit: at for at, unit in enumerate(ordered)}
    codes = np.array([position[unit] for unit in units], _INTS)

    def stored(step: UsualStep) -> _Step:
        order = np.argsort(codes[step.units])
        amounts, least, counts = (each[order].astype(_FLOATS).tobytes() for each in step[1:4])
        return _Step(calls((codes[step.units[order]].tobytes(), counts)), amounts, least, step.devices)

    entries = {
        key: Entry(RunFigures(*map(float, figures)), digest, step and stored(step))
        for key, (figures, digest, step) in runs.items()
    }
    return msgspec.msgpack.encode(Batch(version, entries, msgspec.msgpack.encode(ordered), calls.items))


def decoded(content: memoryview | None, version: int) -> Batch | None:
    try:
        batch = msgspec.msgpack.decode(content or b"", type=Batch)
    except msgspec.DecodeError:
        return None
    return batch if batch.version == version else None


class StepDecoder:
    """Gives the steps of all batches the codes of one list of units."""

    def __init__(self, units: Codes[Unit]) -> None:
        @cache
        def codes(names: bytes) -> Ints:
            return np.array(list(map(units, msgspec.msgpack.decode(names, type=list[Unit]))), np.int64)

        self._codes = codes

    def steps(self, batch: Batch, keys: list[str]) -> Iterator[tuple[str, UsualStep]]:
        @cache
        def ran(position: int) -> tuple[Ints, Ints, Floats]:
            own, counts = batch.calls[position]
            units = self._codes(batch.units)[np.frombuffer(own, _INTS)]
            order = np.argsort(units)
            return order, units[order], np.frombuffer(counts, _FLOATS)[order]

        for key in keys:
            if step := batch.entries[key].step:
                order, units, calls = ran(step.calls)
                amounts, least = (np.frombuffer(each, _FLOATS)[order] for each in (step.amounts, step.least))
                yield key, UsualStep(units, amounts, least, calls, step.devices)
