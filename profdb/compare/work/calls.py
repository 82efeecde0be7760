"""A run's work: for each op in each layer, the forms that it is called in, and how often."""

from collections import defaultdict
from typing import NamedTuple

from profdb.compare.naming import Unit, unit_of
from profdb.compare.samples import Item
from profdb.query.session import Session

_CREATE_CALLS = """
    create temp table run_calls as
    select
        run, program, op, op_type, kernel, category, layer, phase, shapes, dtypes,
        calls / divisor as calls, recomputed_calls / divisor as recomputed_calls, cost,
        if($per_step, c.calls / least(c.steps, divisor) / (divisor / devices), 0) as slack,
        c.steps < divisor as has_gaps,
        call_ps
    from (from _calls where not $plain union all from _plain_calls where $plain) as c
    join (
        select run, coalesce(devices, 1) as devices, if($per_step, device_steps, coalesce(devices, 1)) as divisor
        from runs left join (from _divisors where side = $side) using (run)
    ) using (run)
    where side = $side and (is_in_step or not $per_step) and divisor > 0
"""
# Most runs of a baseline do the same work, so one stands for all, with the median of their times.
_CREATE_STAND_INS = """
    create temp table stand_ins as
    select run, min(run) over (partition by run = $candidate, digest) as stand_in
    from (select run, sum(hash(*columns(* exclude (run, call_ps)))) as digest from run_calls group by run)
"""
_CALLS = """
    select stand_in, * exclude (run, stand_in, call_ps), median(call_ps)
    from run_calls join stand_ins using (run)
    group by all
    order by all
"""


class Form(NamedTuple):
    """Equal forms of one op are equal work. A field is empty where the profile does not say."""

    shapes: str = ""
    dtypes: str = ""
    kernel: str = ""

    @property
    def is_ragged(self) -> bool:
        return "*" in self.shapes

    @property
    def is_exact(self) -> bool:
        return bool(self.shapes) and not self.is_ragged


class Calls(NamedTuple):
    # How many there are on each device, and how many of them repeat the forward pass.
    per_step: float
    recomputed: float
    # The median call.
    call_ps: float
    # A call's flops, else its bytes; zero if unknown, or if it touches no data.
    cost: float
    # How far the count can be off because the capture holds a periodic call once more or less.
    slack: float = 0
    is_forward: bool = False
    # `matmul` or `convolution`, if its flops are known.
    product: str = ""

    @property
    def time_ps(self) -> float:
        return self.per_step * self.call_ps

    def joined(self, other: "Calls | None") -> "Calls":
        if other is None:
            return self
        count = self.per_step + other.per_step
        return Calls(
            count,
            self.recomputed + other.recomputed,
            (self.time_ps + other.time_ps) / count,
            (self.per_step * self.cost + other.per_step * other.cost) / count,
            self.slack + other.slack,
            self.is_forward or other.is_forward,
            self.product,
        )

    def times(self, count: float) -> "Calls":
        return self._replace(per_step=count, recomputed=self.recomputed * count / self.per_step)


Forms = dict[Form, Calls]
Work = dict[Unit, Forms]


def has_shapes_table(session: Session, run: str) -> bool:
    """False for summaries, and for runs stored by a profdb that had no such table."""
    return "op_shapes" in session.records[run].files


def load_work(session: Session, runs: list[str], side: str, per_step: bool, plain: bool) -> list[Work]:
    """The candidate comes last. Shapes are kept only if every run has them. Equal work is one object."""
    own = session.narrowed(runs)
    own.rows(_CREATE_CALLS, plain=plain, side=side, per_step=per_step)
    own.rows(_CREATE_STAND_INS, candidate=runs[-1])
    rows, stand_ins = own.rows(_CALLS), dict(own.rows("from stand_ins"))
    with_shapes = {row[0] for row in rows if row[8]}
    has_shapes = all(stand_ins.get(run) in with_shapes for run in runs)
    works: dict[str | None, Work] = defaultdict(lambda: defaultdict(dict))
    for run, *identity, shapes, dtypes, count, recomputed, cost, slack, has_gaps, call_ps in rows:
        item = Item(*identity)
        if (unit := unit_of(item)).kind not in ("compute", "collective"):
            continue
        form = Form(shapes or "", dtypes or "") if has_shapes else Form()
        # Libraries pick a kernel by size.
        form = form if form.is_ragged else form._replace(kernel=item.kernel or "")
        is_periodic = (has_gaps and not form.is_ragged) or abs(count - round(count)) > 1e-6
        product = item.category if item.category in ("matmul", "convolution") and cost else ""
        calls = Calls(
            count, recomputed, call_ps, cost or 0, slack * is_periodic, item.phase != "backward", product
        )
        add(works[run][unit], form, calls)
    finished = {run: dict(work) for run, work in works.items()}
    return [finished.get(stand_ins.get(run), {}) for run in runs]


def add(forms: Forms, form: Form, calls: Calls) -> None:
    forms[form] = calls.joined(forms.get(form))


def time_of(forms: Forms) -> float:
    return sum(calls.time_ps for calls in forms.values())


def cost_of(forms: Forms) -> float:
    return sum(calls.per_step * calls.cost for calls in forms.values())


def count_of(forms: Forms) -> float:
    return sum(calls.per_step for calls in forms.values())
