"""One run against its baseline, its budgets and its rules."""

from collections.abc import Iterable

from profdb.compare.causes.cause import Cause
from profdb.compare.comparison import Comparison
from profdb.compare.gate import rules
from profdb.compare.gate.baseline import ACCEPTED
from profdb.compare.gate.budgets import Budgets, over_budget
from profdb.compare.gate.figure import judge_figure
from profdb.compare.gate.verdict import SLOWER
from profdb.compare.load.figures import RUN_METRICS, run_metric_name
from profdb.compare.load.metrics import MEMORY
from profdb.compare.load.runs import loader_for
from profdb.compare.show import sentences
from profdb.compare.show.next_steps import next_commands
from profdb.compare.show.result import Compared
from profdb.compare.show.rows import cause_row
from profdb.compare.thresholds import Thresholds
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError
from profdb.model.text import count
from profdb.query.coverage import hole_in
from profdb.query.session import Session
from profdb.render.presentation import Presentation

_NAMED_FAULTS, _OTHER_CAUSES = 3, 5


class Check(Compared):
    """One row per cause of a regression, broken budget or broken rule. Test `passed`."""

    def __bool__(self) -> bool:
        # As a list of faults it would be true when the check fails, and `assert db.check(...)` would invert.
        raise TypeError("A check is neither true nor false. Test its `.passed`.")

    @property
    def passed(self) -> bool:
        return not len(self)


def check(
    session: Session,
    run: str,
    metric: str | None,
    thresholds: Thresholds,
    budgets: Budgets,
    sql_rules: Iterable[str],
    warnings: list[str],
) -> Check:
    """The session holds the run and its baseline."""
    record = session.records[run]
    if not record.is_whole:
        raise ProfdbError(
            f"Run {run} is damaged or cut short, so it cannot be judged. `profdb report problems` says how."
        )
    budgets, sql_rules = list(budgets), list(sql_rules)
    judged = [name for name, _ in budgets] + [metric or ""] * (len(session.records) > 1)
    is_on_memory = not sql_rules and all(
        run_metric_name(name) in (MEMORY.name, "peak_memory") for name in judged
    )
    if record.summary.has_holes and not is_on_memory:
        raise ProfdbError(f"Run {run} cannot be judged. {hole_in(session, run)}")
    if missing := record.summary.missing_ranks:
        warnings = [
            *warnings,
            f"The run lacks {count(missing, 'rank')} of its job, so only the others are judged.",
        ]
    broken = over_budget(session, run, budgets) + rules.broken(session.narrowed([run]), run, sql_rules)
    baseline, comparison, notes = [name for name in session.records if name != run], None, list[str]()
    if baseline and (figure := run_metric_name(metric or "")) in RUN_METRICS:
        worse, evidence = judge_figure(session, run, figure, thresholds)
        broken, notes = worse * (ACCEPTED not in record.tags) + broken, [evidence]
    elif baseline:
        comparison = _comparison(session, run, baseline, metric, thresholds)
    return checked(run, comparison, broken, record.tags.get(ACCEPTED), warnings, notes)


def checked(
    run: str,
    comparison: Comparison | None,
    broken: list[Row],
    accepted: str | None,
    warnings: list[str],
    notes: list[str],
) -> Check:
    """`broken` has the rows of budgets and rules, and `accepted` the reason for an intended change."""
    found = _regressions(comparison) if comparison else []
    if found and accepted is not None:
        notes, found = (
            [f"Its change in {_listed(cause.name for cause in found)} was accepted: {accepted}", *notes],
            [],
        )
    rows = [cause_row(comparison, cause) for cause in found if comparison] + broken
    opening = [f"Run {run} fails: {_listed(row['name'] for row in rows)}." if rows else f"Run {run} passes."]
    if comparison:
        others = [cause for cause in sentences.named_causes(comparison) if cause not in found][:_OTHER_CAUSES]
        # The verdict on time says it all, unless the run fails or passes for another reason.
        is_verdict_enough = bool(rows) == (comparison.verdict.word == SLOWER)
        opening = [
            sentences.headline(comparison)
            if is_verdict_enough
            else f"{opening[0]} {sentences.headline(comparison)}"
        ]
        opening += ["Besides, these did not count against it:"] * bool(
            rows and others
        ) + sentences.cause_lines(comparison, others)
        notes = [*notes, *sentences.evidence(comparison)]
    units = [
        comparison.metric.unit if comparison else "ps",
        "bytes",
        *(key[4:] for row in broken for key in row if key.startswith("new_")),
    ]
    amounts = dict.fromkeys(f"{word}_{unit}" for unit in units for word in ("base", "new", "net"))
    columns = ["name", "kind", "net_change", "limit_change", *amounts, "detail", "source_line", "why"]
    columns += ["line_text", "line_change"]
    presentation = Presentation(
        [*opening, *warnings, *notes],
        warnings=warnings,
        empty="No regression.",
        hidden=["detail", "line_change"],
        hide_unknown=True,
        beneath="why",
        quoted="source_line line_text",
        is_verdict=True,
        commands=next_commands(comparison, found[0]) if comparison and found else [],
    )
    result = Check(columns, ([row.get(column) for column in columns] for row in rows), presentation)
    if comparison:
        result.describe(comparison)
    return result


def _comparison(
    session: Session, run: str, baseline: list[str], metric: str | None, thresholds: Thresholds
) -> Comparison:
    comparison = Comparison(loader_for(session, metric), baseline, [run], thresholds)
    if comparison.obstacle:
        raise ProfdbError(comparison.obstacle)
    if metric in (None, MEMORY.name) and run not in comparison.peaks and baseline[-1] in comparison.peaks:
        raise ProfdbError(
            f"Run {run} has no peak memory, and its baseline has. Capture it in the same way, "
            "or judge its time alone with --metric time."
        )
    return comparison


def _regressions(comparison: Comparison) -> list[Cause]:
    """What makes the run slower, the largest first; and then its memory."""
    found = []
    if comparison.verdict.word == SLOWER:
        found = [
            cause
            for cause in sentences.named_causes(comparison)
            if cause.is_confirmed and (cause.net > 0 or cause.samples != 1)
        ]
    return found + [cause for cause in [comparison.memory] if cause and cause.net > 0]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(list(names)[:_NAMED_FAULTS])
