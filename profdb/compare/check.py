"""One run against its baseline, its budgets and its rules."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from profdb.compare.causes.cause import DRIFT, REST, Cause
from profdb.compare.comparison import Comparison
from profdb.compare.gate import rules
from profdb.compare.gate.budgets import Budgets, over_budget
from profdb.compare.gate.figure import judge_figure
from profdb.compare.gate.verdict import FASTER, SAME, SLOWER
from profdb.compare.load.figures import RUN_METRICS, run_metric_name
from profdb.compare.load.metrics import MEMORY
from profdb.compare.load.runs import loader_for
from profdb.compare.show.judgement import Judgement, judgement_of
from profdb.compare.show.next_steps import NextSteps
from profdb.compare.show.result import Compared
from profdb.compare.show.rows import cause_row
from profdb.compare.show.statement import entry_of, short_name
from profdb.compare.thresholds import Thresholds
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError, unknown
from profdb.model.text import count, short_hashes
from profdb.query.coverage import hole_in
from profdb.query.session import Session
from profdb.render.presentation import Entry, Presentation

_NAMED_FAULTS, _OTHER_CAUSES = 3, 5


class Check(Compared):
    """One row per cause of a regression, broken budget or broken rule. Test `passed`."""

    def __bool__(self) -> bool:
        # As a list of faults it would be true when the check fails, and `assert db.check(...)` would invert.
        raise TypeError("A check is neither true nor false. Test its `.passed`.")

    @property
    def passed(self) -> bool:
        return not len(self)


@dataclass
class Terms:
    """What a check is told besides its runs."""

    # The reason, if the change is intended.
    accepted: str | None = None
    expect: str | None = None
    warnings: list[str] = field(default_factory=list)
    next_steps: NextSteps | None = None
    # How to accept a regression, where no command does it.
    way_to_accept: str | None = None

    def __post_init__(self) -> None:
        if self.expect not in (None, FASTER):
            raise unknown("expectation", str(self.expect), [FASTER])


def check(
    session: Session,
    run: str,
    metric: str | None,
    thresholds: Thresholds,
    budgets: Budgets,
    sql_rules: Iterable[str],
    terms: Terms,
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
        terms.warnings.append(
            f"The run lacks {count(missing, 'rank')} of its job, so only the others are judged."
        )
    broken = over_budget(session, run, budgets) + rules.broken(session.narrowed([run]), run, sql_rules)
    baseline, figure = [name for name in session.records if name != run], run_metric_name(metric or "")
    if baseline and figure not in RUN_METRICS:
        judgement = judgement_of(_comparison(session, run, baseline, metric, thresholds))
        return checked(f"Run {run}", judgement, broken, terms)
    if terms.expect:
        raise ProfdbError("--expect faster needs a baseline, and judges time, memory or flops.")
    if not baseline:
        return checked(f"Run {run}", None, broken, terms)
    worse, evidence = judge_figure(session, run, figure, thresholds)
    result = checked(f"Run {run}", None, worse * (terms.accepted is None) + broken, terms, [evidence])
    result.verdict = SLOWER if worse else SAME
    return result


def checked(
    subject: str, judgement: Judgement | None, broken: list[Row], terms: Terms, evidence: Iterable[str] = ()
) -> Check:
    """`broken` has the rows of budgets and rules."""
    found, remarks = _regressions(judgement) if judgement else [], list[str]()
    if found and terms.accepted is not None:
        remarks, found = (
            [f"Its change in {_listed(cause.name for cause in found)} was accepted: {terms.accepted}"],
            [],
        )
    if terms.expect and judgement and judgement.verdict != terms.expect and not found:
        why = f"expected to be {terms.expect}, which is not shown"
        broken = [*broken, {"name": "no gain", "kind": "expectation", "why": why}]
    rows = [cause_row(judgement.comparison, cause) for cause in found if judgement] + broken
    headline = f"{subject} fails: {_listed(row['name'] for row in rows)}." if rows else f"{subject} passes."
    if judgement:
        # The verdict on time says it all, unless the run fails or passes for another reason.
        is_verdict_enough = bool(rows) == (judgement.verdict == SLOWER)
        headline = judgement.headline if is_verdict_enough else f"{headline} {judgement.headline}"
        evidence = [*evidence, *judgement.evidence]
    presentation = Presentation(
        [short_hashes(note) for note in (headline, *remarks, *terms.warnings, *evidence)],
        warnings=list(map(short_hashes, terms.warnings)),
        statement=[*(_entries(judgement, found) if judgement else []), *map(entry_of, broken)],
        remarks=list(map(short_hashes, [*remarks, *terms.warnings])),
    )
    if judgement and found:
        presentation.commands = (
            terms.next_steps.commands(judgement.comparison, found[0]) if terms.next_steps else []
        )
        presentation.remarks += filter(None, [terms.way_to_accept])
    columns = _columns(judgement.comparison.metric.unit if judgement else "ps", broken)
    result = Check(columns, ([row.get(column) for column in columns] for row in rows), presentation)
    if judgement:
        result.describe(judgement)
    presentation.figures |= {"passed": result.passed, "accepted": terms.accepted if remarks else None}
    return result


def _columns(unit: str, broken: list[Row]) -> list[str]:
    units = [unit, "bytes", *(key[4:] for row in broken for key in row if key.startswith("new_"))]
    amounts = dict.fromkeys(f"{word}_{unit}" for unit in units for word in ("base", "new", "net"))
    return [
        "name",
        "kind",
        "net_change",
        "limit_change",
        *amounts,
        "detail",
        "source_line",
        "why",
        "line_text",
        "line_change",
    ]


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


def _regressions(judgement: Judgement) -> list[Cause]:
    """What makes the run slower, the largest first; and then its memory."""
    found = []
    if judgement.verdict == SLOWER:
        found = [
            cause
            for cause in _named(judgement)
            if cause.is_confirmed and (cause.net > 0 or cause.samples != 1)
        ]
    return found + [cause for cause in [judgement.comparison.memory] if cause and cause.net > 0]


def _named(judgement: Judgement) -> list[Cause]:
    return [cause for cause in judgement.causes if cause.kind not in (DRIFT, REST)]


def _entries(judgement: Judgement, found: list[Cause]) -> list[Entry]:
    """The amounts of time add up to the change that was measured. Memory follows them."""
    comparison, named = judgement.comparison, _named(judgement)
    shown = [cause for cause in named if cause in found] + [cause for cause in named if cause not in found][
        :_OTHER_CAUSES
    ]
    if shown:
        shown += [cause for cause in judgement.causes if cause.kind == DRIFT]
        left = sum(cause.net for cause in judgement.causes if cause not in shown)
        shown += [Cause(REST, "the rest", "", left)] * bool(left)
    return [entry_of(cause_row(comparison, cause)) for cause in [*shown, comparison.memory] if cause]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(short_name, list(names)[:_NAMED_FAULTS]))
