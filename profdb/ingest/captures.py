"""Counting a capture once when several files describe it: the richest wins, the rest add what it lacks."""

import posixpath
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from profdb.ingest.parts import Part
from profdb.model.problems import Problem
from profdb.model.profile import Richness
from profdb.model.schema import OP_MEASURES
from profdb.model.tables import with_columns
from profdb.store import parquet

# These only describe, and their views merge what several files say.
DESCRIPTIVE_TABLES = ("devices", "environment")


def count_once(parts: list[Part], staging: Path) -> list[Problem]:
    """Take from each part whatever a richer part, or an earlier copy, already says."""
    copies: dict[tuple[str | None, ...], list[Part]] = defaultdict(list)
    by_folder: dict[str, dict[int, list[Part]]] = defaultdict(lambda: defaultdict(list))
    problems = []
    for part in sorted(parts, key=lambda part: (-part.richness, -len(part.measures))):
        folder = posixpath.dirname(part.path)
        key = (folder, part.piece) if part.piece else (part.identity,)
        same = [other for other in copies[key] if any(key) and _one_job(part, other)]
        for richness, others in by_folder[folder].items():
            if richness > part.richness:
                same += [other for other in others if _one_job(part, other) and _coincide(part, other)]
        if same and _keep_only_news(part, same, staging) and same[0].path != part.path:
            message = f"describes the same capture as {posixpath.basename(same[0].path)}, which counts once."
            problems.append(Problem(part.path, "info", "duplicate", message))
        copies[key].append(part)
        by_folder[folder][part.richness].append(part)
    return problems


def _one_job(one: Part, other: Part) -> bool:
    pairs = (one.host, other.host), (one.framework, other.framework)
    return all(first is None or second is None or first == second for first, second in pairs)


def _coincide(one: Part, other: Part) -> bool:
    if one.clock is None or other.clock is None:
        return True
    return one.clock[0] <= other.clock[1] and other.clock[0] <= one.clock[1]


def _keep_only_news(part: Part, richer: list[Part], staging: Path) -> bool:
    """Returns whether the part lost anything."""
    known_tables = {table for other in richer for table in other.files} - {"op_metrics"}
    news = part.measures - {measure for other in richer for measure in other.measures}
    if any(other.richness == Richness.CAPTURE + 1 for other in richer) and part.richness != Richness.DETAIL:
        known_tables, news = set(part.files), set()
    kept = {name for name in part.files if name not in known_tables or name in DESCRIPTIVE_TABLES}
    if not news:
        kept.discard("op_metrics")
    lost = kept != set(part.files) or news != part.measures
    if news and news != part.measures:
        ops = _only(parquet.read(staging / part.files["op_metrics"][0]), news)
        part.files["op_metrics"] = [parquet.write(staging, [ops])]
        part.row_counts["op_metrics"] = len(ops)
    if any(other.steps for other in richer):
        part.steps, part.step_times_ps = {}, {}
    part.files = {name: files for name, files in part.files.items() if name in kept}
    part.measures = news
    return lost


def _only(ops: pa.Table, measures: set[str]) -> pa.Table:
    new_side = pc.is_in(ops["side"], pa.array(sorted(measures), pa.string()))
    cleared = {name: None for group, names in OP_MEASURES.items() if group not in measures for name in names}
    cleared |= {name: pc.if_else(new_side, ops[name], None) for name in OP_MEASURES["time"]}
    ops = with_columns(ops, cleared)
    has_news = new_side
    for group in measures & OP_MEASURES.keys():
        for name in OP_MEASURES[group]:
            has_news = pc.or_(has_news, pc.not_equal(ops[name], 0).fill_null(False))
    return ops.filter(has_news)
