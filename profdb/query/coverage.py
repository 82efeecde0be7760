"""Notes on the runs that a query could not cover, since they were stored without what it reads."""

from profdb.model.problems import HOLES
from profdb.model.text import count
from profdb.query.session import Session
from profdb.store.manifest import RunRecord

_WITH_EVENTS = {"launches", "idle_gaps"}
_WAITING = {"step_breakdown", "idle_steps", "host_syncs", "critical_path", *_WITH_EVENTS}
_MOST_NAMES = 3
_AGAIN = "These need a new ingest: run `profdb ingest` on the same paths again."
_FOR_LAYERS = {
    "pytorch": "`profdb record -- python train.py` names every module. With torch.compile, compile each block "
    "by itself, since a compiled graph is one layer.",
    "jax": "Put the model's parts in `jax.named_scope`, as Flax's linen does for its modules.",
    "tensorflow": "Run the model in a `tf.function`, with Keras layers or `tf.name_scope`.",
}


def predates_waiting(record: RunRecord) -> bool:
    """The first builds of version 0.1 did not work out what a device waits for."""
    return record.origin.reader_version < 2 and "op_metrics" in record.files


def coverage_notes(session: Session) -> list[str]:
    """For the queries that the session has run."""
    read, notes = session.tables_named, []
    if read & _WAITING and (runs := [run for run, its in session.records.items() if predates_waiting(its)]):
        notes.append(
            f"{_listed(runs)} stored by version 0.1, without idle causes, launches, critical paths or "
            f"findings. {_AGAIN}"
        )
    if "memory_failures" in read or {"peak_parts", "findings"} & session.views_named:
        runs = [
            run
            for run, its in session.records.items()
            if its.origin.reader_version < 2
            and "allocations" in its.files
            and not (notes and predates_waiting(its))
        ]
        if runs:
            notes.append(
                f"{_listed(runs)} stored by version 0.1, without failed requests or what memory is for. {_AGAIN}"
            )
    if read & _WITH_EVENTS:
        runs = [
            run
            for run, its in session.records.items()
            if its.summary.side == "device" and "step_breakdown" in its.files and "events" not in its.files
        ]
        if runs:
            notes.append(
                f"{_listed(runs)} stored without events, and so without `launches` and `idle_gaps`. "
                "`idle_steps` and `step_breakdown` have the totals."
            )
    return notes


def hole_in(session: Session, run: str) -> str:
    """For a run that has holes: what its capture lacks, and what to do about it."""
    problems = session.rows("select code, message from problems where run = $run order by path", run=run)
    return next(str(message) for code, message in problems if code in HOLES)


def layer_notes(session: Session) -> list[str]:
    """For a report by layer: how to get layers, where a run has at most one."""
    sql = "select run from stored.op_metrics group by run having count(distinct layer) < 2 order by run"
    by_advice: dict[str, list[str]] = {}
    for row in session.dicts(sql):
        if advice := _FOR_LAYERS.get(session.records[row["run"]].summary.framework or ""):
            by_advice.setdefault(advice, []).append(row["run"])
    return [f"{_listed(runs)} profiled without layers. {advice}" for advice, runs in by_advice.items()]


def _listed(runs: list[str]) -> str:
    if len(runs) == 1:
        return f"Run {runs[0]} was"
    more = f" and {count(len(runs) - _MOST_NAMES, 'other')}" if len(runs) > _MOST_NAMES else ""
    return f"Runs {', '.join(runs[:_MOST_NAMES])}{more} were"
