"""The runs' headline figures, and each history's layers and shifts."""

from collections import defaultdict

import numpy as np

from profdb.compare.series import Series
from profdb.model.schema import OTHER
from profdb.model.tables import Floats, Row
from profdb.query.session import Session

# As many as there are colours that colour-blind readers tell apart.
_NAMED_LAYERS = 7


def run_rows(session: Session) -> list[Row]:
    return session.dicts(
        """select s.*, strftime(started_at, '%Y-%m-%d %H:%M') as started_at, framework, steps,
            map_entries(tags) as tags
        from run_summaries as s join runs using (run) order by runs.started_at, run"""
    )


def histories(names: list[str], all_series: list[Series], shifts: list[Row]) -> list[Row]:
    found: list[Row] = [
        {
            "title": series.title,
            "runs": series.runs,
            "layers": _layers(series),
            "shifts": [shift for shift in shifts if shift["series"] == series.title],
        }
        for series in all_series
        if len(series.members) > 1
    ]
    if len(names) > 1 and not (found and len(found[0]["runs"]) == len(names)):
        found.append({"title": "all runs", "runs": names, "layers": [], "shifts": shifts, "mixed": True})
    return found


def _layers(series: Series) -> list[Row]:
    """At the first depth that tells the layers apart, with the small ones summed."""
    units, amounts, _ = series.matrices()
    for depth in range(1, 9):
        members = defaultdict(list)
        for code, unit in enumerate(units):
            name = "(communication)" if unit.kind == "collective" else unit.layer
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
    return [{"name": name, "time_ps": sums[name].round().astype(np.int64).tolist()} for name in shown]
