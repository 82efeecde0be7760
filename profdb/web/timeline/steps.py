"""The steps that a timeline can show, each on one device."""

from typing import Any, NamedTuple

from msgspec.structs import asdict

from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError
from profdb.query.session import Session
from profdb.web.timeline.choices import Choices

_MOST_LISTED_STEPS = 1000

_BROKEN_DOWN = """
    select
        b.* replace (b.start_ps + coalesce(offset_ps, 0) as start_ps),
        coalesce(offset_ps, 0) as offset_ps, s.kind
    from _breakdowns as b
    left join stored.clocks as c on (c.run, c.host, c.source) is not distinct from (b.run, b.host, b.source)
    left join stored.steps as s on (s.run, s.host, s.device, s.source, s.side, s.step) is not distinct from
        (b.run, b.host, b.device, b.source, b.side, b.step)
"""
# A capture without ops has no breakdown, and is shown whole.
_WHOLE = """
    select
        run, host, max(device) as device, source, if(max(device) = 'CPU', 'host', 'device') as side,
        null::bigint as step, null::varchar as kind, true as is_counted, 0 as compute_ps,
        min(start_ps + coalesce(offset_ps, 0)) as start_ps,
        max(start_ps + duration_ps) - min(start_ps) as duration_ps,
        coalesce(any_value(offset_ps), 0) as offset_ps
    from stored.events
    left join stored.clocks using (run, host, source)
    group by run, host, source
"""
COLUMNS = "run, host, device, source, side, step, kind, start_ps, duration_ps, offset_ps"
_IN_ORDER = "length(host), host, length(device), device, length(source), source"
_CHOSEN = """
    run = $run and coalesce(host = $host, $host is null) and coalesce(device = $device, $device is null)
    and coalesce(source = $source, $source is null) and coalesce(step = $step, $step is null)
"""
# Of the kind that there are most of, the counted step whose length is nearest to the median.
_TYPICAL = f"""
    with chosen as (
        select *, sum(compute_ps) over (partition by host, device) as work_ps from results.shown_steps where {_CHOSEN}
    ),

    alike as (
        select *, count(*) over its as steps, quantile_disc(duration_ps, 0.5) over its as median_ps
        -- A device that only looks on is typical of nothing.
        from (from chosen qualify 2 * work_ps >= max(work_ps) over ())
        window its as (partition by is_counted, kind)
    )

    select {COLUMNS}
    from alike
    order by
        coalesce(kind = $kind, false) desc, is_counted desc, steps desc, kind, abs(duration_ps - median_ps),
        {_IN_ORDER}, step
    limit 1
"""
_NEAREST = f"""
    select {COLUMNS}
    from results.shown_steps
    where {_CHOSEN}
    order by greatest(start_ps - $time_ps, $time_ps - start_ps - duration_ps + 1), {_IN_ORDER}
    limit 1
"""
_ON_ALL_DEVICES = f"""
    select {COLUMNS}
    from results.shown_steps
    where run = $run and step is not distinct from $step
    qualify row_number() over (partition by host, device order by abs(start_ps - $start_ps), source) = 1
    order by {_IN_ORDER}
"""
_DEVICES = f"""
    select host, device, source, bool_or(step = $step) as has_step
    from results.shown_steps
    where run = $run
    group by host, device, source
    order by {_IN_ORDER}
"""
_OF_DEVICE = """
    select step, kind, duration_ps
    from results.shown_steps
    where (run, host, device, source) is not distinct from ($run, $host, $device, $source) and step is not null
    qualify row_number() over (order by abs(start_ps - $start_ps)) <= $most
    order by start_ps
"""


class Step(NamedTuple):
    """A capture without steps counts as one, which has no number."""

    run: str
    host: str | None
    device: str
    source: str
    side: str
    step: int | None
    kind: str | None
    # On the clock that the run's ranks share, which is `offset_ps` ahead of the capture's own.
    start_ps: int
    duration_ps: int
    offset_ps: int


def list_steps(session: Session) -> None:
    """Makes the table `results.shown_steps`, which the other queries of a timeline read."""
    for run, record in session.records.items():
        if "events" not in record.files:
            raise ProfdbError(
                f"Run {run} was stored without its events. `profdb ingest --replace` on its paths brings them back."
                if "step_breakdown" in record.files
                else f"Run {run} has no timeline: its files hold totals or memory, and no events."
            )
    has_breakdown = all("step_breakdown" in record.files for record in session.records.values())
    session.rows(f"create table results.shown_steps as {_BROKEN_DOWN if has_breakdown else _WHOLE}")


def typical_step(session: Session, choices: Choices) -> Step:
    """Among those that the choices leave."""
    return _found(session.rows(_TYPICAL, **asdict(choices)), choices)


def step_at(session: Session, choices: Choices, time_ps: int) -> Step:
    return _found(session.rows(_NEAREST, time_ps=time_ps, **asdict(choices)), choices)


def _found(rows: list[tuple[Any, ...]], choices: Choices) -> Step:
    if not rows:
        step = "step" if choices.step is None else f"step {choices.step}"
        where = " ".join(filter(None, (choices.host, choices.device, choices.source)))
        raise ProfdbError(f"Run {choices.run} has no {step}{where and ' on '}{where}.")
    return Step(*rows[0])


def on_all_devices(session: Session, step: Step) -> list[Step]:
    return [Step(*row) for row in session.rows(_ON_ALL_DEVICES, **step._asdict())]


def devices(session: Session, step: Step) -> list[Row]:
    return session.dicts(_DEVICES, **step._asdict())


def steps_near(session: Session, step: Step) -> list[Row]:
    return session.dicts(_OF_DEVICE, most=_MOST_LISTED_STEPS, **step._asdict())
