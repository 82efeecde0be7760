"""What the results of `check` and `diff` have besides their rows."""

from profdb.compare.causes.cause import Cause
from profdb.compare.comparison import Comparison
from profdb.compare.show.judgement import Judgement
from profdb.compare.show.rows import cause_row
from profdb.query.results import Result
from profdb.render.presentation import Presentation


class Compared(Result):
    """`verdict` is `slower`, `faster`, `same` or `unknown`, and `change` its size as a fraction.

    `causes` add up to the change in step time. `drift` is the factor by which the unchanged work differs.
    """

    change: float | None = None
    drift = 1.0
    causes = Result([])
    comparison: Comparison | None = None

    def describe(self, judgement: Judgement) -> None:
        self.comparison = comparison = judgement.comparison
        self.causes, self.drift = causes_of(comparison, judgement.causes), comparison.drift
        self.verdict, self.change = judgement.verdict, judgement.change
        self.presentation.figures |= judgement.figures | {"change": self.change, "causes": list(self.causes)}

    @property
    def verdict(self) -> str:
        return self.presentation.verdict

    @verdict.setter
    def verdict(self, word: str) -> None:
        self.presentation.verdict = word


def causes_of(comparison: Comparison, causes: list[Cause], notes: list[str] | None = None) -> Result:
    columns = ["kind", "name", f"net_{comparison.metric.unit}", "source_line", "is_confirmed", "why"]
    columns += ["line_text", "line_change"]
    rows = (cause_row(comparison, cause) for cause in causes)
    presentation = Presentation(
        notes or [],
        "No difference.",
        hidden=["is_confirmed", "line_change"],
        hide_unknown=True,
        beneath="why",
        quoted="source_line line_text",
    )
    return Result(columns, ([row[column] for column in columns] for row in rows), presentation)
