"""What a check says of time, before memory, budgets and rules. `check` and `ab` come to it in their own ways."""

from dataclasses import dataclass

from profdb.compare.causes.cause import Cause
from profdb.compare.comparison import Comparison
from profdb.compare.gate.verdict import UNKNOWN
from profdb.compare.show import sentences
from profdb.compare.show.figures import figures_of
from profdb.model.aliases import Row


@dataclass
class Judgement:
    comparison: Comparison
    verdict: str
    change: float | None
    headline: str
    # They add up to the change.
    causes: list[Cause]
    # What the verdict rests on, in sentences and in numbers.
    evidence: list[str]
    figures: Row


def judgement_of(comparison: Comparison) -> Judgement:
    verdict = comparison.verdict
    return Judgement(
        comparison,
        verdict.word,
        None if verdict.word == UNKNOWN else verdict.change,
        sentences.headline(comparison),
        comparison.causes,
        sentences.evidence(comparison),
        figures_of(comparison),
    )
