"""What the page asks about a timeline."""

import json

from msgspec.structs import asdict

from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError, unknown
from profdb.query.session import Session
from profdb.web.timeline.bars import Detail, visible
from profdb.web.timeline.choices import Choices
from profdb.web.timeline.lanes import in_lanes
from profdb.web.timeline.scene import Scene, Span, find_scene
from profdb.web.timeline.steps import devices, steps_near

# A live page asks again as the reader zooms in. A file cannot, so it holds more.
# So does a pair of runs, in which one changed kernel must not be joined with its neighbours.
_LIVE_EVENTS, _IN_A_FILE = 4000, Detail(most_events=12_000, grains=1500)
_PIXELS_OF_A_GRAIN = 2
# The part of the visible span that is sent on each side of it, so that a short pan needs no request.
_SPARE, _SPARE_IN_A_FILE = 0.3, 0.03
_MOST_HITS = 2000
_PLACE = ("host", "device", "source", "step", "ranks", "collective")
_WITHOUT_SPANS = (
    "An earlier version stored this run without its layers and critical path in time. "
    "`profdb ingest --replace` on its paths adds them."
)
# A capture's clock starts with its first event. Only what starts in its last step, or later, is scanned for its end.
_LAST_STEP = """
    select max(start_ps - offset_ps), max(start_ps - offset_ps + duration_ps)
    from results.shown_steps
    where run = $run and source = $source and host is not distinct from $host
"""
_END = """
    select max(start_ps + duration_ps)
    from stored.events
    where start_ps >= $last_ps and run = $run and source = $source and host is not distinct from $host
"""
_HITS = """
    with named as (
        select run, host, device, source, start_ps, duration_ps, name from events
        union all
        select run, host, device, source, start_ps, duration_ps, layer from layer_spans
    )

    select start_ps - $origin_ps as since, since + duration_ps as until, count(*) over () as hits
    from named
    where run = $run and source = $source and host is not distinct from $host and duration_ps > 0
        and (device = $device or (device = 'CPU' and $has_threads)) and regexp_matches(name, $pattern, 'is')
    order by duration_ps desc, start_ps
    limit $most
"""


def opening(session: Session, choices: Choices, is_for_file: bool = False) -> Row:
    """The scene, with the bars of the span that it opens at."""
    session = _narrowed(session, choices)
    scene = find_scene(session, choices)
    step = scene.panels[-1].step
    is_older = any("path_spans" not in record.files for record in session.records.values())
    is_broken_down = all("step_breakdown" in record.files for record in session.records.values())
    return {
        "place": {name: value for name, value in asdict(scene.choices).items() if name in _PLACE},
        "panels": [
            panel.step._asdict() | {"marked": panel.marked, "remark": panel.remark} for panel in scene.panels
        ],
        "span": scene.span,
        "extent": _spared(scene.span, _SPARE_IN_A_FILE) if is_for_file else _extent(session, scene),
        "notes": scene.notes + [_WITHOUT_SPANS] * (is_older and is_broken_down),
        "devices": [] if is_for_file else devices(session, step),
        "steps": [] if is_for_file else steps_near(session, step),
        "view": _view(session, scene, is_for_file),
    }


def view(session: Session, choices: Choices) -> Row:
    """The bars of another span, or for another search."""
    session = _narrowed(session, choices)
    return _view(session, find_scene(session, choices), is_for_file=False)


def hits(session: Session, choices: Choices) -> Row:
    """The longest events and layers of the whole capture whose names match, the longest first."""
    session = _narrowed(session, choices)
    panels = find_scene(session, choices).panels
    spans, total = [], 0
    for panel in panels:
        rows = session.rows(
            _HITS,
            origin_ps=panel.origin_ps,
            has_threads=len(panels) == 1 or bool(choices.tracks),
            pattern=choices.pattern or "",
            most=_MOST_HITS // len(panels),
            **panel.step._asdict(),
        )
        spans += [(since, until) for since, until, _ in rows]
        total += rows[0][-1] if rows else 0
    return {"spans": spans, "total": total}


def arguments(session: Session, choices: Choices) -> list[tuple[str, str]]:
    """Those of one event, as texts, since a script's numbers would round an address."""
    rows = _narrowed(session, choices).rows("select args from events where id = $event", event=choices.event)
    if not rows:
        raise ProfdbError(f"Run {choices.run} has no event with the id {choices.event}.")
    members = json.loads(rows[0][0]).items()
    return [(name, value if isinstance(value, str) else json.dumps(value)) for name, value in members]


def _narrowed(session: Session, choices: Choices) -> Session:
    runs = [choices.run] if choices.base is None else [choices.base, choices.run]
    for run in runs:
        if run not in session.records:
            raise unknown("run", run, session.records)
    return session.narrowed(runs)


def _view(session: Session, scene: Scene, is_for_file: bool) -> Row:
    choices, span = scene.choices, scene.span
    if choices.since is not None and choices.until is not None and choices.since < choices.until:
        span = choices.since, choices.until
    grains = round((1 + 2 * _SPARE) * choices.pixels / _PIXELS_OF_A_GRAIN)
    span = _spared(span, _SPARE_IN_A_FILE if is_for_file else _SPARE)
    detail = (
        _IN_A_FILE
        if is_for_file
        else Detail(_IN_A_FILE.most_events if choices.base else _LIVE_EVENTS, grains)
    )
    found = visible(session, scene.panels, span, detail, choices.pattern, bool(choices.tracks))
    return in_lanes(found.bars, span[1] - span[0]) | {
        "span": span,
        "grain_ps": found.grain_ps,
        "hidden_tracks": found.hidden_tracks,
    }


def _spared(span: Span, part: float) -> Span:
    spare = round(part * (span[1] - span[0])) + 1
    return span[0] - spare, span[1] + spare


def _extent(session: Session, scene: Scene) -> Span:
    """How far the reader can pan."""
    edges = list(scene.span)
    for step, origin_ps, *_ in {scene.panels[0], scene.panels[-1]}:
        ((last_ps, end_ps),) = session.rows(_LAST_STEP, **step._asdict())
        ((later_ps,),) = session.rows(_END, last_ps=last_ps, **step._asdict())
        edges += [edge + step.offset_ps - origin_ps for edge in (0, end_ps, later_ps or 0)]
    return min(edges), max(edges)
