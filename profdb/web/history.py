"""Each series of runs, with its layers and its shifts."""

from collections import defaultdict

import numpy as np

from profdb.compare.changes import changes_of
from profdb.compare.history.cache.reading import HistoryCache
from profdb.compare.history.series import Series, find_series
from profdb.compare.load.calls import Kind
from profdb.compare.load.metrics import MEMORY, TIME, Metric
from profdb.compare.thresholds import MIN_RUNS, Thresholds
from profdb.model.aliases import Floats, Row
from profdb.model.schema import OTHER
from profdb.query.session import Session

# As many as there are colours that colour-blind readers tell apart.
_NAMED_LAYERS = 7


def histories(session: Session) -> list[Row]:
    """The longest first. Runs without times are followed by their memory."""
    if len(session.records) < 2:
        return []
    cache = HistoryCache(session)
    timed = _histories(cache, find_series(cache, TIME, None), TIME)
    holding = {run: history for history in timed for run in history["runs"]}
    # Memory is the same in most runs, and the search in time has covered their peaks.
    by_memory = [
        series
        for series in find_series(cache, MEMORY, None)
        if not holding.keys() >= set(series.runs) or np.ptp(series.matrix()[1], axis=0).any()
    ]
    sized = _histories(cache, by_memory, MEMORY)
    for shift in (shift for history in sized for shift in history["shifts"]):
        history = holding.get(shift["run"])
        if history and all(other["run"] != shift["run"] for other in history["shifts"]):
            history["shifts"].append(shift)
    for history in timed:
        history["shifts"].sort(key=lambda shift: (shift["started_at"], shift["run"]))
    # A model that is followed by its time is not listed a second time.
    untimed = [history for history in sized if holding.keys().isdisjoint(history["runs"])]
    return sorted(timed + untimed, key=lambda history: -len(history["runs"]))


def _histories(cache: HistoryCache, found: list[Series], metric: Metric) -> list[Row]:
    all_series = [series for series in found if len(series.runs) > 1]
    shifts = list(changes_of(cache.session, all_series, metric, MIN_RUNS, Thresholds()))
    return [
        {
            "title": series.title if metric == TIME else f"{series.title}, by {metric.name}",
            "runs": series.runs,
            "unit": metric.unit,
            # A change of speed alone must last, with enough runs before it, to be a shift.
            "unjudged": series.runs[1 - MIN_RUNS :] if len(series.runs) >= 2 * MIN_RUNS else series.runs,
            "latest_change": _latest_change(cache.session, series),
            "layers": _layers(series),
            "shifts": [
                shift | {"diff": _across(cache.session, series, shift)}
                for shift in shifts
                if shift["series"] == series.title
            ],
        }
        for series in all_series
    ]


def series_of(session: Session, run: str) -> Series | None:
    """The one that `histories` lists the run in."""
    metric = TIME if session.records[run].summary.side else MEMORY
    found = find_series(HistoryCache(session), metric, None)
    return next((series for series in found if run in series.runs and len(series.runs) > 1), None)


def _latest_change(session: Session, series: Series) -> float | None:
    before, after = (session.records[run].summary.step_time_ps for run in series.runs[-2:])
    return after / before - 1 if before and after else None


def _across(session: Session, series: Series, shift: Row) -> Row:
    """The comparison that shows a shift."""
    base, new = series.runs[series.runs.index(shift["run"]) - 1], shift["run"]
    has_sizes = all("allocations" in session.records[run].files for run in (base, new))
    is_memory = shift.get("base_ps") is None and has_sizes
    return {"base": base, "new": new} | ({"metric": MEMORY.name} if is_memory else {})


def _layers(series: Series) -> list[Row]:
    """At the first depth that tells the layers apart, with the small ones summed."""
    units, amounts = series.matrix()
    for depth in range(1, 9):
        members = defaultdict(list)
        for code, unit in enumerate(units):
            name = "(communication)" if unit.kind == Kind.COLLECTIVE else unit.layer
            if unit.kind != Kind.WAIT:
                members["/".join(name.split("/")[:depth])].append(code)
        sums: dict[str, Floats] = {name: amounts[:, codes].sum(axis=1) for name, codes in members.items()}
        named = [times.sum() for name, times in sums.items() if not name.startswith("(")]
        if max(named, default=0) <= 0.7 * sum(named):
            break
    by_size = sorted(sums, key=lambda name: -sums[name].sum())
    shown = sorted(by_size[:_NAMED_LAYERS], key=lambda name: (name.startswith("("), name))
    if rest := by_size[_NAMED_LAYERS:]:
        sums[OTHER] = np.sum([sums[name] for name in rest], axis=0)
        shown.append(OTHER)
    return [{"name": name, "amounts": sums[name].round().astype(np.int64).tolist()} for name in shown]
