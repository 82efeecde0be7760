"""A batch as it is stored."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from profdb import compare
from profdb.compare.history.usual_steps import Facts, UsualStep
from profdb.compare.load.calls import Unit
from profdb.model.aliases import Ints
from profdb.model.codes import Codes
from profdb.query.session import Session
from profdb.query.views import all_views

_INTS, _FLOATS = "<i8", "<f8"


class _Step(msgspec.Struct, array_like=True):
    # A position in the batch's `selections`.
    selection: int
    amounts: bytes
    facts: Facts


class Batch(msgspec.Struct):
    version: int
    # By the key of the run. None for one that has no times.
    entries: dict[str, _Step | None]
    # Most batches name the same units, so they are decoded only where they differ.
    units: bytes
    # The units that ran. Most runs agree in that.
    selections: list[bytes]


def current_version(session: Session) -> int:
    """A digest of all that a batch depends on: the code that compares, the views, and DuckDB's own hash."""
    code = [path.read_text("utf-8") for path in sorted(Path(compare.__file__).parent.rglob("*.py"))]
    text = "".join([*code, *(view.sql for view in all_views().values())])
    version: int = session.rows("select hash($text)", text=text)[0][0]
    return version


def encoded(version: int, steps: dict[str, UsualStep | None], units: list[Unit]) -> bytes:
    selections: Codes[bytes] = Codes()
    ordered = sorted(units)
    position = {unit: at for at, unit in enumerate(ordered)}
    codes = np.array([position[unit] for unit in units], _INTS)

    def stored(step: UsualStep) -> _Step:
        order = np.argsort(codes[step.units])
        return _Step(
            selections(codes[step.units[order]].tobytes()),
            step.amounts[order].astype(_FLOATS).tobytes(),
            step.facts,
        )

    entries = {key: step and stored(step) for key, step in steps.items()}
    return msgspec.msgpack.encode(Batch(version, entries, msgspec.msgpack.encode(ordered), selections.items))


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

    def steps(self, batch: Batch, keys: list[str]) -> Iterator[tuple[str, UsualStep | None]]:
        @cache
        def selected(position: int) -> tuple[Ints, Ints]:
            units = self._codes(batch.units)[np.frombuffer(batch.selections[position], _INTS)]
            order = np.argsort(units)
            return order, units[order]

        for key in keys:
            if step := batch.entries[key]:
                order, units = selected(step.selection)
                yield key, UsualStep(units, np.frombuffer(step.amounts, _FLOATS)[order], step.facts)
            else:
                yield key, None
