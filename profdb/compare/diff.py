"""Two runs, or two groups of runs, side by side."""

from profdb.compare.comparison import Comparison
from profdb.compare.load.runs import loader_for
from profdb.compare.show import sentences
from profdb.compare.show.figures import run_figures
from profdb.compare.show.judgement import judgement_of
from profdb.compare.show.result import Compared, causes_of
from profdb.compare.show.rows import GROUPINGS, LINE_COLUMNS, grouped_rows
from profdb.compare.thresholds import Thresholds
from profdb.model.errors import ProfdbError, unknown
from profdb.query.results import Result
from profdb.query.session import Session
from profdb.render.presentation import Presentation

_SHOWN_CAUSES = 8


class Diff(Compared):
    """The rows of a comparison, with its `verdict`, `change`, `causes` and `drift`."""

    @property
    def parts(self) -> Result:
        """The causes' `name`, `delta_ps` and `why`."""
        rows = [(row["name"], row["net_ps"], row["why"]) for row in self.causes if "net_ps" in row]
        return Result(["name", "delta_ps", "why"], rows, Presentation(wrapped="why"))


def diff(
    session: Session,
    base: list[str],
    new: list[str],
    by: str,
    depth: int | None,
    metric: str | None,
    thresholds: Thresholds,
) -> Diff:
    """Each side's runs are oldest first."""
    if by not in GROUPINGS:
        raise unknown("grouping", by, GROUPINGS)
    if depth is not None and (by != "layer" or depth < 1):
        raise ProfdbError("A depth is 1 or more, and goes with a diff by layer.")
    comparison = Comparison(loader_for(session, metric), base, new, thresholds)
    return diff_of(comparison, by, depth, sentences.context(comparison))


def diff_of(comparison: Comparison, by: str, depth: int | None, context: list[str]) -> Diff:
    notes = [*filter(None, [comparison.obstacle]), *context, *sentences.evidence(comparison)]
    if by == "cause":
        table = causes_of(comparison, comparison.causes, [sentences.headline(comparison), *notes])
        result = Diff(table.columns, table.rows, table.presentation)
    else:
        shown = comparison.causes[:_SHOWN_CAUSES]
        lines = sentences.cause_lines(comparison, shown) + ["  … `--by cause` lists them all."] * (
            shown != comparison.causes
        )
        amounts = [f"{word}_{comparison.metric.unit}" for word in ("base", "new", "delta", "net")]
        columns = ["name", "verdict", *amounts, "net_change", *["layer"] * (by in ("op", "kernel")), "why"]
        columns += LINE_COLUMNS if by == "line" else ()
        rows = grouped_rows(_by_ops(comparison) if by not in ("layer", "phase") else comparison, by, depth)
        presentation = Presentation(
            [sentences.headline(comparison), *lines, *notes], hide_unknown=True, beneath="why"
        )
        if by == "line":
            presentation.hidden, presentation.quoted = ["source_line"], "line_text"
        result = Diff(columns, ([row[column] for column in columns] for row in rows), presentation)
    result.describe(judgement_of(comparison))
    for column, (before, after) in run_figures(comparison).items():
        result.presentation.figures |= {f"base_{column}": before, f"new_{column}": after}
    return result


def _by_ops(comparison: Comparison) -> Comparison:
    """Only a TfOpStats has other rows for its ops than for its layers."""
    session = comparison.loader.session
    if not any("framework_ops" in record.files for record in session.records.values()):
        return comparison
    metric = comparison.metric.name if comparison.metric.unit != "share" else None
    return Comparison(
        loader_for(session, metric, by_layer=False),
        comparison.base_runs,
        comparison.new_runs,
        comparison.thresholds,
    )
