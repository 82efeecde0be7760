"""The figures that concern a whole run."""

from typing import NamedTuple

import numpy as np

from profdb.compare import robust
from profdb.query.session import Session

_FIGURES = """
    select run, step_time_ps, periods_ps, waits_ps, peak_bytes, growth_bytes
    from runs left join _step_series using (run) left join _run_peaks using (run)
"""


class RunFigures(NamedTuple):
    """NaN where unknown. Times are those of a usual step, with its part of any periodic cost."""

    step_time_ps: float
    input_wait_ps: float = np.nan
    peak_bytes: float = np.nan
    # How much more memory each step leaves behind than the one before.
    growth_bytes: float = np.nan


def run_figures(session: Session) -> dict[str, RunFigures]:
    figures = {}
    for run, median_ps, periods, waits, *memory in session.rows(_FIGURES):
        step_ps = _usual(periods) if len(periods or ()) >= robust.LEAST_STEPS else median_ps
        figures[run] = RunFigures(*np.array([step_ps, _usual(waits) if waits else None, *memory], np.float64))
    return figures


def _usual(by_step: list[float]) -> float:
    return float(robust.steady(np.array([by_step])).mean())
