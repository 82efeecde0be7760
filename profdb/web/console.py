"""The SQL console. Each query gets a process of its own, since only a process can be stopped whatever it does."""

import json
import math
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError, QueryError
from profdb.query.confined import ConfinedSession
from profdb.query.coverage import coverage_notes
from profdb.render.cells import cell_formatter, is_number
from profdb.store.store import Store, place_of

_MOST_ROWS, _LONGEST_TEXT = 1000, 2000
# DuckDB's own limit leaves out single large values.
_MOST_BYTES = 3 * 2**30
# A script's numbers hold no larger integer exactly.
_LARGEST_EXACT = 2**53
_WATCH_SECONDS = 0.1


def answer(store: Store, runs: list[str], sql: str, seconds: float, is_cancelled: Callable[[], bool]) -> Row:
    asked = {"place": store.location, "runs": runs, "sql": sql, "seconds": seconds}
    status, output, errors = _in_own_process(json.dumps(asked).encode(), is_cancelled)
    if status == -signal.SIGALRM:
        raise QueryError(
            f"The query was stopped after {seconds:g} s. Choose fewer runs, or use `profdb query`, which has no limit."
        )
    if status:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise QueryError(f"The query failed: {cause or f'its process ended with status {status}'}.")
    found: Row = json.loads(output)
    if "error" in found:
        raise QueryError(found["error"])
    return found


def _in_own_process(asked: bytes, is_cancelled: Callable[[], bool]) -> tuple[int, bytes, bytes]:
    with (
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        ) as process,
        ThreadPoolExecutor(1) as thread,
    ):
        talk = thread.submit(process.communicate, asked)
        while not wait([talk], _WATCH_SECONDS).done:
            if is_cancelled():
                process.kill()
    return process.returncode, *talk.result()


def _rows(place: str, runs: list[str], sql: str, seconds: float) -> Row:
    # The signal ends this process even if the server has gone.
    signal.setitimer(signal.ITIMER_REAL, seconds)
    store = Store.at(place_of(place))
    with store.snapshot() as stored:
        session = ConfinedSession(store, {run: stored[run] for run in runs if run in stored})
        # A lower limit stays.
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
        result = session.select(sql, _MOST_ROWS + 1)
    rows = [[_cell(*each) for each in zip(result.columns, row, strict=True)] for row in result.rows]
    return {
        "names": result.columns,
        "rows": rows[:_MOST_ROWS],
        "is_cut": len(rows) > _MOST_ROWS,
        "notes": coverage_notes(session),
    }


def _cell(column: str, value: Any) -> float | str | None:
    if value is None:
        return None
    if (
        is_number(value)
        and math.isfinite(value)
        and (isinstance(value, float) or abs(value) < _LARGEST_EXACT)
    ):
        return value if isinstance(value, int) else float(value)
    text = str(value) if isinstance(value, str) or is_number(value) else cell_formatter(column)(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


if __name__ == "__main__":
    try:
        print(json.dumps(_rows(**json.load(sys.stdin))))
    except ProfdbError as error:
        print(json.dumps({"error": str(error)}))
