"""One round of timing: each side is started once, and the same steps of both are timed without a profiler."""

import time
from collections.abc import Callable
from typing import NamedTuple

from profdb.capture.plan import Plan
from profdb.record.launch import Command, Launch, launched

Side = tuple[Command, Plan]

# For a script to exit, once its steps are timed.
_EXIT_SECONDS = 10
# The first look at a round's times, and how much longer it has lasted at each further one.
_FIRST_LOOK_SECONDS, _LOOK_FACTOR = 2, 1.3


class Round(NamedTuple):
    # For each side, the times of its steps, from the same step on.
    step_times_ps: tuple[list[int], list[int]]
    # Steps in a turn.
    turn_steps: int
    # For each side and whole turn, its time without the waits for a core; if known for all.
    net_ps: tuple[list[int], list[int]] | None = None


def interleaved_round(
    sides: tuple[Side, Side],
    first: int,
    turn_steps: int,
    ends_at: Callable[[], float],
    is_enough: Callable[[Round], bool],
    patience: float,
) -> Round:
    """Both processes stay alive, and one runs at a time, in the order A B B A.

    `ends_at` is asked once both have warmed up. A side that takes `patience` seconds for that, or a turn, hangs.
    """
    (base, base_plan), (new, new_plan) = sides
    with (
        launched(base, base_plan._replace(turn_steps=turn_steps)) as one,
        launched(new, new_plan._replace(turn_steps=turn_steps)) as other,
    ):
        order = [other, one] if first else [one, other]
        went_on = [launch.wait_until_paused(patience) for launch in order]
        began, end, next_look = time.monotonic(), ends_at(), float(_FIRST_LOOK_SECONDS)
        while all(went_on) and time.monotonic() < end:
            # Where a script ends in its turn, the other still takes the same steps.
            went_on = [launch.take_turn(patience) for launch in order]
            order.reverse()
            if time.monotonic() - began > next_look:
                next_look *= _LOOK_FACTOR
                if is_enough(_so_far(one, other, turn_steps)):
                    break
        for launch in order:
            launch.dismiss()
        for launch in order:
            launch.finish(_EXIT_SECONDS)
        return _so_far(one, other, turn_steps)


def separate_round(sides: tuple[Side, Side], first: int, steps: int, patience: float) -> Round:
    """Each process has the machine to itself, and all its steps are one turn."""
    times = {}
    for at in (first, 1 - first):
        command, plan = sides[at]
        with launched(command, plan._replace(stop_after=plan.skip + steps)) as launch:
            launch.finish(patience)
            times[at] = launch.step_times_ps()
    return Round((times[0], times[1]), steps)


def _so_far(base: Launch, new: Launch, turn_steps: int) -> Round:
    net = base.net_ps(), new.net_ps()
    known = (net[0], net[1]) if net[0] and net[1] else None
    return Round((base.step_times_ps(), new.step_times_ps()), turn_steps, known)
