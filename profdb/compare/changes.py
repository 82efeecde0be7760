"""The changes of every history in a store."""

from collections.abc import Iterator
from datetime import datetime

from profdb.compare.causes.cause import MEMORY as MEMORY_KIND
from profdb.compare.gate.baseline import ACCEPTED, accepting_trailer
from profdb.compare.history.cache.reading import HistoryCache
from profdb.compare.history.edges import Edge, edges_of
from profdb.compare.history.series import Series, find_series
from profdb.compare.load.metrics import MEMORY, TIME, Metric, metric_named
from profdb.compare.show import sentences
from profdb.compare.show.rows import line_columns, relative
from profdb.compare.show.tags import changed_tags, commit_range, commit_subject
from profdb.compare.thresholds import MOST, Thresholds
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError
from profdb.model.text import count
from profdb.query.results import Result
from profdb.query.selection import require_tag
from profdb.query.session import Session
from profdb.render.presentation import Presentation

LASTING, UNDONE, UNDOING, TOO_NEW = "lasting", "undone", "undoing", "too new"
_OTHER_CAUSES = 3
_COLUMNS = "step_change tags detail kind series started_at why accepted commits verdict status source_line other_causes"
_COLUMNS += " line_text line_change subject"


def changes(
    session: Session, metric_name: str | None, by: str | None, min_runs: int, thresholds: Thresholds
) -> Result:
    if min_runs < 2:
        raise ProfdbError("A shift needs at least 2 runs on each side.")
    if by is not None:
        require_tag(session.records, by)
    is_timed = any(record.summary.side for record in session.records.values())
    metric = metric_named(metric_name) if metric_name else TIME if is_timed else MEMORY
    return changes_of(session, find_series(HistoryCache(session), metric, by), metric, min_runs, thresholds)


def changes_of(
    session: Session, all_series: list[Series], metric: Metric, min_runs: int, thresholds: Thresholds
) -> Result:
    searched = [series for series in all_series if len(series.runs) > 1]
    rows: list[Row] = []
    for series in searched:
        rows += _rows(session, series, edges_of(session, series, metric, min_runs, thresholds), min_runs)
    rows.sort(key=lambda row: (row["started_at"], row["run"]))
    amounts = dict.fromkeys(
        f"{word}_{unit}" for unit in (metric.unit, "bytes") for word in ("base", "new", "delta")
    )
    columns = ["run", "cause", "change", *amounts, *_COLUMNS.split()]
    runs = sum(len(series.runs) for series in searched)
    notes = [f"Searched the {metric.name} of {count(runs, 'run')} in {len(searched)} series."]
    if left_out := len(session.records) - runs:
        notes.append(
            f"Left out {count(left_out, 'run')}: damaged, without {metric.name}, or alone of their model and hardware."
        )
    if short := sum(len(series.runs) < 2 * min_runs for series in searched):
        notes.append(f"In {short} series of fewer than {2 * min_runs} runs, only changes of work can show.")
    hidden = [
        "kind",
        "detail",
        "line_change",
        "started_at",
        f"base_{metric.unit}",
        f"new_{metric.unit}",
        "base_bytes",
        "new_bytes",
    ] + ["series"] * (len(searched) < 2)
    presentation = Presentation(
        notes,
        "No shift.",
        hidden=hidden,
        hide_unknown=True,
        beneath="why",
        also="other_causes",
        quoted="source_line line_text",
    )
    return Result(columns, ([row.get(column) for column in columns] for row in rows), presentation)


def _rows(session: Session, series: Series, edges: list[Edge], min_runs: int) -> Iterator[Row]:
    for edge in edges:
        comparison, (cause, *others) = edge.comparison, edge.causes
        before, record = (session.records[run] for run in series.runs[edge.at - 1 : edge.at + 1])
        metric = MEMORY if cause.kind == MEMORY_KIND else comparison.metric
        base, net = metric.number(cause.base), metric.number(cause.net)
        yield {
            "run": series.runs[edge.at],
            "cause": cause.name,
            "change": relative(net, base),
            **{
                f"{word}_{metric.unit}": amount
                for word, amount in (("base", base), ("new", base + net), ("delta", net))
            },
            "step_change": comparison.new.whole / comparison.base.whole - 1
            if comparison.metric == TIME
            else None,
            "tags": changed_tags(before.tags, record.tags),
            "detail": cause.detail,
            "kind": cause.kind,
            "series": series.title,
            "started_at": datetime.fromisoformat(record.started_at),
            "why": sentences.why(comparison, cause),
            "commits": commit_range(before.tags, record.tags),
            "accepted": record.tags.get(ACCEPTED) or accepting_trailer(record, before),
            "verdict": comparison.verdict.word,
            "status": _status(edge, edges, len(series.runs), min_runs),
            **line_columns(cause.line),
            "subject": commit_subject(before.tags, record.tags),
            "other_causes": "; ".join(
                sentences.cause_in_brief(comparison, other) for other in others[:_OTHER_CAUSES]
            )
            or None,
        }


def _status(edge: Edge, edges: list[Edge], runs: int, min_runs: int) -> str:
    own = edge.causes[0]
    for other in edges:
        is_near = 0 < abs(other.at - edge.at) < min_runs
        if is_near and any(
            cause.name == own.name and abs(cause.net + own.net) <= MOST * abs(own.net)
            for cause in other.causes
        ):
            return UNDONE if other.at > edge.at else UNDOING
    return LASTING if runs - edge.at >= min_runs else TOO_NEW
