"""One cause of a change, and the words for its kinds."""

from collections import Counter
from dataclasses import dataclass, field

from profdb.compare.load.calls import Call
from profdb.compare.work.edits import Edit, price_of
from profdb.compare.work.lines import Line

PRECISION, COMPILE, GRAPHS, ATTENTION, SIZE = "precision", "compile", "graphs", "attention", "size"
LAYERS, WORK, KERNEL, HARDWARE, SPEED = "layers", "work", "kernel", "hardware", "speed"
INPUT, COMMUNICATION, PYTHON, IDLE = "input", "communication", "python", "idle"
DRIFT, REST, MEMORY = "drift", "rest", "memory"


@dataclass(eq=False)
class Cause:
    """Amounts are per step, at the baseline's speed."""

    kind: str
    name: str
    why: str
    net: float
    # What the things that changed took before.
    base: float = 0
    # False where noise could explain it. It then counts in no verdict.
    is_confirmed: bool = True
    # Whether a quieter machine could explain a gain. Such a gain makes up for no regression.
    may_be_machine: bool = False
    # The change that it had to exceed, where a test of time found it.
    limit: float | None = None
    # The op that changed most in a layer, or the layer in which an op changed most.
    detail: str | None = None
    # It is made with a key of `LinePairs`. The comparison then looks that up.
    source_line: str | None = None
    line: Line | None = None
    # Where its cost lies.
    shares: list[tuple[Call, float]] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    # The factor by which the samples in a step changed.
    samples: float = 1

    @property
    def is_named(self) -> bool:
        return self.kind not in (DRIFT, REST)

    @property
    def is_of_work(self) -> bool:
        return bool(self.edits) or self.kind == GRAPHS

    def __post_init__(self) -> None:
        self.source_line = self.source_line or _main_line(self.shares, self.net)


def cause_of(kind: str, name: str, why: str, edits: list[Edit]) -> Cause:
    shares = []
    for edit in edits:
        removed = -edit.base_ps if edit.new else edit.price_ps
        shares += [(edit.old.call, removed)] if edit.old else []
        shares += [(edit.new.call, edit.price_ps - removed)] if edit.new else []
    base = sum(edit.base_ps for edit in edits)
    # The baseline's lines are named only for what is gone.
    added = [(edit.call, abs(edit.price_ps)) for edit in edits if edit.new and edit.call.source_line]
    return Cause(
        kind, name, why, price_of(edits), base, source_line=_main_line(added, 1), shares=shares, edits=edits
    )


def _main_line(shares: list[tuple[Call, float]], net: float) -> str | None:
    by_line = Counter[str]()
    for call, amount in shares:
        if call.source_line:
            by_line[call.source_line] += round(amount if net > 0 else -amount)
    return by_line.most_common(1)[0][0] if by_line else None
