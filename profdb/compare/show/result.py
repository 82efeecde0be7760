"""What the results of `check` and `diff` have besides their rows."""

from profdb.compare.comparison import Comparison
from profdb.compare.gate.verdict import UNKNOWN
from profdb.compare.show.rows import cause_row
from profdb.query.results import Result
from profdb.render.presentation import Presentation


class Compared(Result):
    """`verdict` is `slower`, `faster`, `same` or `unknown`, and `change` its size as a fraction.

    `causes` add up to the change in step time. `drift` is the factor by which the unchanged work differs.
    """

    verdict: str = UNKNOWN
    change: float | None = None
    drift = 1.0
    causes = Result([])
    comparison: Comparison | None = None

    def describe(self, comparison: Comparison) -> None:
        self.comparison, self.causes, self.drift = comparison, causes_of(comparison), comparison.drift
        self.verdict = comparison.verdict.word
        self.change = None if self.verdict == UNKNOWN else comparison.verdict.change


def causes_of(comparison: Comparison, notes: list[str] | None = None) -> Result:
    columns = ["kind", "name", f"net_{comparison.metric.unit}", "source_line", "is_confirmed", "why"]
    columns += ["line_text", "line_change"]
    rows = (cause_row(comparison, cause) for cause in comparison.causes)
    presentation = Presentation(
        notes or [],
        "No difference.",
        hidden=["is_confirmed", "line_change"],
        hide_unknown=True,
        beneath="why",
        quoted="source_line line_text",
    )
    return Result(columns, ([row[column] for column in columns] for row in rows), presentation)
