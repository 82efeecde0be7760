"""The bars that are visible in a span of a scene. Where there are too many, those within one grain of time are one."""

from typing import NamedTuple

import msgspec

from profdb.model.activities import STALL_PS
from profdb.model.aliases import Row
from profdb.query.session import Session
from profdb.web.timeline.scene import Panel, Span

_USUAL_THREADS, _LAYER_LEVELS = 4, 6

# A stored time plus `shift_ps` is a time on the axis.
_PANELS = """
    create table results.panels as
    select unnest(from_json($panels, '[{"panel": "int", "run": "varchar", "host": "varchar", "device": "varchar",
        "source": "varchar", "side": "varchar", "shift_ps": "bigint"}]'), max_depth := 2)
"""
# The conditions on bare columns let a scan skip most of a file: what is short began shortly before the span.
_SCANNED = """(
    from stored.{table} where duration_ps between 1 and $long_ps and start_ps between $first_ps - $long_ps and $last_ps
    union all
    from stored.{table} where duration_ps > $long_ps and start_ps <= $last_ps
)"""
_IN_VIEW = f"""
    select panel, p.device as own_device, t.*,
        t.start_ps + shift_ps as since, t.start_ps + shift_ps + t.duration_ps as until
    from {_SCANNED} as t
    join results.panels as p on p.run = t.run and p.source = t.source and p.host is not distinct from t.host
    where since < $until and until > $since
"""
_EVENTS = f"""
    create table results.visible as
    select panel, device, coalesce(track, '') as track, depth, since, until, name, id, cause_id
    from ({_IN_VIEW.format(table="events")})
    where device = own_device or not $is_work_alone
"""
_PATH = f"""
    create table results.path as
    select panel, if(side = 'host', 'CPU', device) as device, coalesce(track, '') as track, since, until
    from ({_IN_VIEW.format(table="path_spans")})
    where device = own_device and (side = 'device' or device = 'CPU' or not $is_work_alone)
"""
# A thread that only sits in a long call says nothing about the step, unless the step waits for it.
_TRACKS = """
    create table results.tracks as
    with counted as (
        select panel, device, track, count(*) as events, 2 * min(until - since) > $until - $since as is_asleep
        from results.visible
        group by all
    ),

    on_path as (select panel, device, track, sum(until - since) as path_ps from results.path group by all)

    select
        panel, c.device, track, coalesce(events, 0) as events,
        $has_all_tracks or if(
            c.device = 'CPU',
            (path_ps is not null or not is_asleep) and row_number() over busiest <= $threads,
            c.device = p.device
        ) as is_shown
    from (from counted full join on_path using (panel, device, track)) as c
    join results.panels as p using (panel)
    window busiest as (partition by panel, c.device order by path_ps desc, events desc, track)
"""
# Neighbours in one outer layer are one bar at that level. Whole steps are read, so that a bar's length is its own.
_LAYERS = f"""
    with spans as (
        select
            panel, t.device, coalesce(track, '') as track, step, phase, string_split(layer, '/') as names,
            start_ps + shift_ps as since, start_ps + shift_ps + duration_ps as until,
            row_number() over (partition by panel, t.device, track order by start_ps) as place
        from stored.layer_spans as t
        join results.panels as p on p.run = t.run and p.source = t.source and p.host is not distinct from t.host
        semi join ({_IN_VIEW.format(table="layer_spans")}) as v
            on v.panel = p.panel and v.step is not distinct from t.step
        where $has_layers
    ),

    by_level as (
        select *, if(depth = 0, phase, array_to_string(names[:depth], '/')) as name
        from (select *, unnest(range(least(coalesce(len(names), 0), {_LAYER_LEVELS}) + 1)) as depth from spans)
    ),

    opened as (
        select *, coalesce(
            (place - 1, step, phase, name) is distinct from lag((place, step, phase, name)) over lane
                or since - lag(until) over lane >= {STALL_PS},
            true
        ) as opens
        from by_level
        where name is not null
        window lane as (partition by panel, device, track, depth order by place)
    ),

    numbered as (
        select *, sum(opens::int) over (partition by panel, device, track, depth order by place) as stretch from opened
    )

    select
        panel, device, track, if(depth = 0, 'phase', 'layer') as kind, depth, name,
        min(since) as since, max(until) as until
    from numbered
    group by panel, device, track, depth, name, stretch
    having min(since) < $until and max(until) > $since
"""
_BARS = f"""
    create table results.bars as
    with on_tracks as (
        select *, 'event' as kind from results.visible
        union all by name
        select *, 'path' as kind, 0 as depth from results.path
        union all by name
        from ({_LAYERS})
    ),

    all_bars as (
        from on_tracks semi join (from results.tracks where is_shown) using (panel, device, track)
        union all by name
        select panel, device, 'idle' as kind, 0 as depth, since, until, cause as name, layer,
            nullif(concat_ws(', ', op, "call", source_line), '') as op
        from ({_IN_VIEW.format(table="idle_gaps")})
        where device = own_device
        union all by name
        select
            panel, s.device, 'step' as kind, 0 as depth, concat('step ', step, ' (' || s.kind || ')') as name,
            start_ps - offset_ps + shift_ps as since, since + duration_ps as until
        from results.shown_steps as s
        join results.panels as p on (p.run, p.host, p.device, p.source) is not distinct from
            (s.run, s.host, s.device, s.source)
        where $has_layers and step is not null and since < $until and until > $since
    )

    -- What is searched for, and idle time of another cause, never hides behind a longer neighbour.
    select
        panel, device, track, kind, depth,
        min(b.since) as since, max(b.until) as until, count(*) as count, sum(b.until - b.since)::bigint as busy,
        unnest(arg_max(
            {{name: name, op: op, layer: layer, id: id, cause_id: cause_id, start: b.since}}, b.until - b.since
        ))
    from all_bars as b
    group by
        panel, device, track, kind, depth,
        b.until - b.since < $grain,
        if(b.until - b.since < $grain, b.since // $grain, b.since),
        if(b.until - b.since < $grain, null, b.id),
        if(kind = 'idle', b.name, null),
        $pattern is not null and regexp_matches(b.name, coalesce($pattern::varchar, ''), 'is')
"""
_DESCRIBED = f"""
    with categories as (
        select panel, p.side, coalesce(kernel, op) as name, mode(category) as category
        from stored.op_metrics as m
        join results.panels as p on (p.run, p.side) = (m.run, m.side)
        group by all
    ),

    launched as (
        select panel, device, track, since as start, any_value(op) as op
        from ({_IN_VIEW.format(table="launches")})
        group by all
    ),

    causes as (
        select panel, id as cause_id, start_ps + shift_ps as launch, e.device, track, depth
        from stored.events as e
        join results.panels using (run, source)
        where id between $first_cause and $last_cause and id in (select cause_id from results.bars where count = 1)
    ),

    spans as (
        select panel, device, coalesce(track, '') as track, since, until, layer
        from ({_IN_VIEW.format(table="layer_spans")})
    )

    select
        b.panel, b.device, b.track, kind, b.depth, b.since, b.until, b.name,
        nullif(count, 1) as count, if(count > 1, busy, null) as busy, if(count = 1, id, null) as id,
        nullif(coalesce(b.op, l.op), b.name) as op,
        coalesce(b.layer, if(kind = 'event' and b.start < s.until and category is not null, s.layer, null)) as layer,
        category, launch, c.track as launch_track, c.depth as launch_depth
    from results.bars as b
    left join categories as k
        on kind = 'event' and (k.panel, k.name, k.side = 'host') = (b.panel, b.name, b.device = 'CPU')
    left join launched as l
        on kind = 'event' and (l.panel, l.device, l.track, l.start) = (b.panel, b.device, b.track, b.start)
    left join causes as c on count = 1 and (c.panel, c.cause_id) = (b.panel, b.cause_id) and c.device = 'CPU'
    asof left join spans as s on s.panel = b.panel and s.device = b.device and s.track = b.track and b.start >= s.since
    order by b.panel, b.since, b.until desc, b.id
"""


class Detail(NamedTuple):
    """Up to `most_events`, each event is a bar of its own. Beyond that, the span is cut into so many `grains`."""

    most_events: int
    grains: int


class Visible(NamedTuple):
    bars: list[Row]
    # Zero if no bar stands for several.
    grain_ps: int
    # How many tracks have events in the span, and are not shown.
    hidden_tracks: int


def visible(
    session: Session,
    panels: list[Panel],
    span: Span,
    detail: Detail,
    pattern: str | None,
    has_all_tracks: bool,
) -> Visible:
    """Several panels show only where their work runs: on the device, or on the CPU without one."""
    shifts = [panel.step.offset_ps - panel.origin_ps for panel in panels]
    listed = [
        panel.step._asdict() | {"panel": number, "shift_ps": shifts[number]}
        for number, panel in enumerate(panels)
    ]
    window = {
        "since": span[0],
        "until": span[1],
        "first_ps": span[0] - max(shifts),
        "last_ps": span[1] - min(shifts),
        # Few events last longer than a few steps.
        "long_ps": 4 * max(panel.step.duration_ps for panel in panels) + 1,
    }
    session.rows(_PANELS, panels=msgspec.json.encode(listed).decode())
    for sql in (_EVENTS, _PATH):
        session.rows(sql, is_work_alone=len(panels) > 1 and not has_all_tracks, **window)
    session.rows(_TRACKS, has_all_tracks=has_all_tracks, threads=_USUAL_THREADS, **window)
    tracks = session.rows("select is_shown, events from results.tracks")
    events = sum(number for is_shown, number in tracks if is_shown)
    grain_ps = (span[1] - span[0]) // detail.grains if events > detail.most_events else 0
    # Ranks are stacked to be seen together, which leaves no room for their layers.
    has_layers = has_all_tracks or len({panel.step.run for panel in panels}) == len(panels)
    session.rows(_BARS, grain=grain_ps, pattern=pattern, has_layers=has_layers, **window)
    ((first, last),) = session.rows("select min(cause_id), max(cause_id) from results.bars where count = 1")
    bars = session.dicts(_DESCRIBED, first_cause=first, last_cause=last, **window)
    return Visible(bars, grain_ps, sum(not is_shown for is_shown, _ in tracks))
