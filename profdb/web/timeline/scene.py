"""Which steps a timeline shows, one above the other, and the stretch that it opens at."""

from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError
from profdb.model.text import count
from profdb.model.units import time_text
from profdb.query.session import Session
from profdb.web.timeline.choices import Choices
from profdb.web.timeline.examples import collective_of, longest_wait_for, worst_example
from profdb.web.timeline.steps import Step, list_steps, on_all_devices, step_at, typical_step

# More would not fit a screen, nor answer in time.
_MOST_RANKS = 16
# On each side of an example: a part of its own length, and at least a part of the step.
_MARGIN_OF_EXAMPLE, _MARGIN_OF_STEP = 0.4, 0.02
_IN_COLLECTIVE = """
    select host, device, source, step, collective, start_ps, duration_ps, wait_ps, rank_text(host, device) as rank
    from collective_waits
    where match = $match
    order by wait_ps, host, device
"""

Span = tuple[int, int]


class Panel(NamedTuple):
    step: Step
    # The moment, on its run's clock, that stands at the axis' zero.
    origin_ps: int
    # The stretch that the reader came for, on the axis.
    marked: Span | None = None
    remark: str | None = None


@dataclass
class Scene:
    # Those that lead here without a search.
    choices: Choices
    panels: list[Panel]
    span: Span
    notes: list[str] = field(default_factory=list)


def find_scene(session: Session, choices: Choices) -> Scene:
    """`session` holds the run, and its baseline if there is one."""
    list_steps(session)
    plain = replace(choices, example=None, name="")
    if choices.base is not None:
        return _pair(session, plain, choices.base)
    if choices.example == "straggler":
        plain = replace(plain, ranks="all", collective=longest_wait_for(session, choices.name))
    elif choices.example == "collective":
        plain = replace(plain, ranks="all", collective=collective_of(session, choices.event))
    elif choices.example:
        return _example(session, plain, choices.example, choices.name)
    if plain.collective is not None:
        return _around_collective(session, plain, plain.collective)
    step = typical_step(session, plain)
    return _all_ranks(session, plain, step) if plain.ranks else _one(plain, step)


def _at(choices: Choices, step: Step) -> Choices:
    return replace(choices, host=step.host, device=step.device, source=step.source, step=step.step)


def _one(choices: Choices, step: Step) -> Scene:
    return Scene(_at(choices, step), [Panel(step, step.start_ps)], (0, step.duration_ps))


def _pair(session: Session, choices: Choices, base: str) -> Scene:
    earlier = typical_step(session, Choices(run=base))
    later = typical_step(session, Choices(run=choices.run, kind=earlier.kind))
    panels = [Panel(step, step.start_ps) for step in (earlier, later)]
    return Scene(choices, panels, (0, max(earlier.duration_ps, later.duration_ps)))


def _example(session: Session, choices: Choices, subject: str, name: str) -> Scene:
    if (example := worst_example(session, subject, name)) is None:
        scene = _one(choices, typical_step(session, choices))
        scene.notes.append("No one stretch of the timeline stands for that, so this is a typical step.")
        return scene
    step, since = example.step, example.start_ps - example.step.start_ps
    marked = since, since + example.duration_ps
    note = f"The frame marks {example.what}. It lasts {time_text(example.duration_ps)}."
    return Scene(
        _at(choices, step), [Panel(step, step.start_ps, marked)], _with_margins(marked, step), [note]
    )


def _with_margins(span: Span, step: Step) -> Span:
    margin = round(max(_MARGIN_OF_EXAMPLE * (span[1] - span[0]), _MARGIN_OF_STEP * step.duration_ps))
    return span[0] - margin, span[1] + margin


def _all_ranks(session: Session, choices: Choices, step: Step) -> Scene:
    everywhere = on_all_devices(session, step)
    first = everywhere.index(step) // _MOST_RANKS * _MOST_RANKS
    shown = everywhere[first : first + _MOST_RANKS]
    origin_ps = min(each.start_ps for each in shown)
    notes = ["The ranks are on the clocks of their machines."]
    if len(shown) < len(everywhere):
        notes.append(f"These are {len(shown)} of {count(len(everywhere), 'device')}, around the chosen one.")
    # Clocks that were never set would leave each step a sliver of the axis.
    if max(each.start_ps for each in shown) - origin_ps > 2 * max(each.duration_ps for each in shown):
        panels = [Panel(each, each.start_ps) for each in shown]
        notes[0] = "The ranks' clocks are far apart, so each one's step starts at zero."
    else:
        panels = [Panel(each, origin_ps) for each in shown]
    until = max(panel.step.start_ps + panel.step.duration_ps - panel.origin_ps for panel in panels)
    return Scene(_at(choices, step), panels, (0, until), notes)


def _around_collective(session: Session, choices: Choices, match: int) -> Scene:
    if not (members := session.dicts(_IN_COLLECTIVE, match=match)):
        raise ProfdbError(f"Run {choices.run} has no collective with the number {match}.")
    last = members[0]
    notes = [f"The frames mark one {last['collective']}, to which {last['rank']} came last."]
    if len(members) > _MOST_RANKS:
        notes.append(f"Of its {len(members)} ranks, these came last, or first.")
        members = members[: _MOST_RANKS - 1] + members[-1:]
    # A collective cannot end on one rank before it has begun on another.
    is_skewed = min(map(_end_ps, members)) < max(member["start_ps"] for member in members)
    if is_skewed:
        notes.append("The ranks' clocks disagree, so they are lined up at its end.")
    steps = [_step_of(session, choices.run, member) for member in members]
    panels = []
    for member, step in zip(members, steps, strict=True):
        origin_ps = _end_ps(member) - members[-1]["duration_ps"] if is_skewed else members[-1]["start_ps"]
        marked = member["start_ps"] - origin_ps, _end_ps(member) - origin_ps
        remark = "comes last" if member is last else f"waits {time_text(member['wait_ps'])}"
        panels.append(Panel(step, origin_ps, marked, remark))
    edges = [edge for panel in panels for edge in panel.marked or ()]
    panels.sort(key=lambda panel: (len(panel.step.host or ""), panel.step.host or "", panel.step.device))
    return Scene(_at(choices, steps[0]), panels, _with_margins((min(edges), max(edges)), steps[0]), notes)


def _end_ps(member: Row) -> int:
    return int(member["start_ps"] + member["duration_ps"])


def _step_of(session: Session, run: str, member: Row) -> Step:
    """A collective on the CPU can serve a job on GPUs."""
    device = None if member["device"] == "CPU" else member["device"]
    capture = Choices(run=run, host=member["host"], device=device, source=member["source"])
    return step_at(session, capture, member["start_ps"])
