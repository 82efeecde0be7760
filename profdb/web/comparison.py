"""A comparison as the page draws it: its causes, its rows by each grouping, and the layers as a tree."""

import shlex
from collections.abc import Callable
from functools import partial

from profdb.compare.comparison import Comparison
from profdb.compare.diff import Diff, diff_of
from profdb.compare.load.metrics import TIME
from profdb.compare.load.runs import loader_for
from profdb.compare.show import sentences
from profdb.compare.show.rows import cause_row
from profdb.compare.thresholds import Thresholds
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError
from profdb.model.layers import levels
from profdb.query.selection import diff_sides, select_runs
from profdb.query.session import Session
from profdb.web.tables import table
from profdb.web.timeline.changed_work import changed_work

_GROUPINGS = ("layer", "op", "kernel", "shape", "category")
_ROWS, _NODES, _LEVELS = 500, 400, 6
_LINES = "select run, source_line, line_text from source_lines"


def comparison(session: Session, base: str, new: str, metric: str | None = None) -> Row:
    """A side is a run, or all runs that match a glob or `KEY=VALUE`."""
    earlier, later = diff_sides(session.records, base, new, None, group=True)
    both = session.narrowed(list(select_runs(session.records, [*earlier, *later])))
    compared = Comparison(loader_for(both, metric), earlier, later, Thresholds())
    unit, latest = compared.metric.unit, (earlier[-1], later[-1])

    def diff(by: str, depth: int | None = None) -> Diff:
        return diff_of(compared, by, depth, [])

    command = ["profdb", "diff", base, new, *["--group"] * (len(earlier) + len(later) > 2)]
    command += ["--metric", metric] if metric else []
    groupings: dict[str, Row] = {}
    for by in _GROUPINGS:
        try:
            groupings[by] = table(list(diff(by)), _ROWS) | {"command": shlex.join([*command, "--by", by])}
        except ProfdbError as error:
            groupings[by] = table([]) | {"empty": str(error)}
    layers = groupings["layer"]["columns"].get("name", [])
    has_layers = any(not name.startswith("(") for name in layers)
    depth = max((len(levels(name)) for name in layers), default=0)
    has_timelines = compared.metric == TIME and all("events" in both.records[run].files for run in latest)
    return {
        "unit": unit,
        "headline": sentences.headline(compared),
        "verdict": compared.verdict.word,
        "obstacle": compared.obstacle,
        "causes": _causes(both, compared, latest),
        "memory": compared.memory and cause_row(compared, compared.memory),
        "context": sentences.context(compared),
        "evidence": sentences.evidence(compared),
        "latest": latest,
        "changed_work": changed_work(compared) if has_timelines else None,
        "by": "layer" if has_layers else "op",
        "groupings": groupings,
        "tree": _tree(partial(diff, "layer"), depth, unit) if has_layers else None,
    }


def _causes(session: Session, compared: Comparison, latest: tuple[str, str]) -> list[Row]:
    """Each with the text of its line. Lines move between commits, so what is gone is looked up in the baseline."""
    texts = {(run, line): text for run, line, text in session.rows(_LINES)}
    rows = []
    for cause in compared.causes:
        is_gone = bool(cause.edits) and not any(edit.new and edit.call.source_line for edit in cause.edits)
        text = texts.get((latest[0 if is_gone else 1], cause.source_line))
        rows.append(cause_row(compared, cause) | {"line_text": text})
    return rows


def _tree(diff_at: Callable[[int], Diff], depth: int, unit: str) -> Row:
    """Each level is the diff at that depth. A node is as wide as its larger side, so what was removed shows too."""
    nodes: dict[tuple[str, ...], Row] = {}
    for level in range(1, min(depth, _LEVELS) + 1):
        for row in diff_at(level):
            # At a greater depth, a layer's row has only its own ops.
            nodes.setdefault(tuple(levels(row["name"])), row)
    sizes = {names: max(row[f"base_{unit}"], row[f"new_{unit}"]) for names, row in nodes.items()}
    sizes[()] = sum(size for names, size in sizes.items() if len(names) == 1)
    position: dict[tuple[str, ...], int] = {(): 0}
    for names in sorted(sorted(nodes, key=lambda names: (-sizes[names], len(names)))[:_NODES], key=len):
        if names[:-1] in position:
            position[names] = len(position)
    columns = ("verdict", f"base_{unit}", f"new_{unit}", f"net_{unit}", "net_change", "why")
    return {
        "name": [names[-1] if names else "all" for names in position],
        "parent": [position[names[:-1]] if names else None for names in position],
        "size": [sizes[names] for names in position],
        **{
            column.removesuffix(f"_{unit}"): [nodes[names][column] if names else None for names in position]
            for column in columns
        },
        "left_out": len(sizes) - len(position),
        "ends_at": _LEVELS if depth > _LEVELS else None,
    }
