"""Timing two sides in rounds, until the answer is clear or the time is spent."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from math import ceil

from profdb.compare.ab import samples_change
from profdb.compare.comparison import Comparison
from profdb.compare.thresholds import NOTABLE, ROUNDS_TO_STOP, TURNS_TO_JUDGE
from profdb.compare.timing.paired import Timing, Turns, timing_of, turns_of
from profdb.experiments.laboratory import Laboratory, Profiled
from profdb.model.profile import CPU
from profdb.model.units import change_text, percent_text
from profdb.query.session import Session
from profdb.record.launch import DoesNotRun, two_fit_in_memory
from profdb.record.rounds import Round, Side, interleaved_round, separate_round

# Long beside a switch between processes, and short beside the changes in a machine's load.
_TURN_SECONDS = 0.1
# How long both sides together are timed: in any round, and in one of separate processes.
_LEAST_SECONDS, _SEPARATE_SECONDS = 2, 4
# Interleaved processes are started anew after this long, or after this many times as long as their start took.
_RESTART_SECONDS, _RESTART_FACTOR = 30, 5
# A start takes long, and one or two steps would say little for it.
_LEAST_SEPARATE_STEPS = 5
# A start or a turn that takes this many times as long as the whole profile did, and a minute more, hangs.
_PATIENCE_FACTOR, _PATIENCE_SECONDS = 5, 60
# Kept back for stopping the sides and writing the answer: this long, and this part of the profiles' time.
_CLOSING_SECONDS, _CLOSING_SHARE = 3, 0.2
_PS_PER_SECOND = 10**12


class Race:
    def __init__(self, laboratory: Laboratory, base: Profiled, new: Profiled, comparison: Comparison) -> None:
        self._laboratory = laboratory
        self._sides = self._side(base), self._side(new)
        self._step_seconds = max(comparison.base.whole, comparison.new.whole) / _PS_PER_SECOND
        self._side_of_work, self._samples = comparison.side, samples_change(comparison)
        self._rounds: list[Turns] = []
        # Known once a script has ended within its first turn.
        self._most_steps = sys.maxsize
        self._patience = _PATIENCE_FACTOR * max(base.seconds, new.seconds) + _PATIENCE_SECONDS
        # What a round takes besides its timed steps.
        self._overhead = base.seconds + new.seconds
        can_pause = all(_can_be_paused(side, comparison.loader.session) for side in (base, new))
        self.is_interleaved = can_pause and two_fit_in_memory()

    def run(self, deadline: float, is_clear: Callable[[Timing], bool]) -> Timing:
        """There is one round even if the time is spent."""
        deadline -= _CLOSING_SECONDS + _CLOSING_SHARE * self._overhead
        while True:
            timing = self._round(deadline, is_clear)
            self._laboratory.say(
                f"After round {timing.rounds}: {change_text(timing.change)} ± {percent_text(timing.margin)}."
            )
            has_time = time.monotonic() + self._round_seconds() < deadline
            if not has_time or (timing.rounds >= ROUNDS_TO_STOP and is_clear(timing)):
                return timing

    def _round_seconds(self) -> float:
        """The least that a further round takes."""
        return self._overhead + (
            _LEAST_SECONDS if self.is_interleaved else 2 * self._steps_alone() * self._step_seconds
        )

    def _steps_alone(self) -> int:
        wanted = max(ceil(_SEPARATE_SECONDS / 2 / self._step_seconds), _LEAST_SEPARATE_STEPS)
        return min(wanted, self._most_steps)

    def _round(self, deadline: float, is_clear: Callable[[Timing], bool]) -> Timing:
        started, first = time.monotonic(), len(self._rounds) % 2
        done = self._interleaved(first, deadline, is_clear) if self.is_interleaved else None
        if done is None:
            started, steps = time.monotonic(), self._steps_alone()
            patience = self._patience + _PATIENCE_FACTOR * steps * self._step_seconds
            done = separate_round(self._sides, first, steps, patience)
        if not all(done.step_times_ps):
            label = self._sides[bool(done.step_times_ps[0])][0].label
            raise DoesNotRun(
                f"{label} took no step after its warm-up, when it was started again to be timed."
            )
        taken = min(map(len, done.step_times_ps))
        if taken < done.turn_steps:
            self._most_steps = taken
            return self._round(deadline, is_clear)
        self._overhead = time.monotonic() - started - sum(map(sum, done.step_times_ps)) / _PS_PER_SECOND
        timing = self._timing_with(done)
        self._rounds.append(turns_of(*done))
        self._step_seconds = max(timing.base_ps, timing.new_ps) / _PS_PER_SECOND
        return timing

    def _timing_with(self, latest: Round) -> Timing:
        return timing_of([*self._rounds, turns_of(*latest)], self._side_of_work, self._samples)

    def _interleaved(self, first: int, deadline: float, is_clear: Callable[[Timing], bool]) -> Round | None:
        """None if the two cannot be alive at once, as when both want one port, one lock or all the memory."""
        turn_steps, started = (
            min(max(round(_TURN_SECONDS / self._step_seconds), 1), self._most_steps),
            time.monotonic(),
        )

        def ends_at() -> float:
            now = time.monotonic()
            restart = now + max(_RESTART_SECONDS, _RESTART_FACTOR * (now - started))
            is_last = restart + 2 * (now - started) > deadline
            return max(deadline if is_last else restart, now + _LEAST_SECONDS)

        def is_enough(so_far: Round) -> bool:
            turns = min(map(len, so_far.step_times_ps)) // turn_steps
            return turns >= TURNS_TO_JUDGE and is_clear(self._timing_with(so_far))

        with suppress(DoesNotRun):
            done = interleaved_round(self._sides, first, turn_steps, ends_at, is_enough, self._patience)
            if all(done.step_times_ps):
                return done
        self._laboratory.say("The sides do not run beside each other, so each is started in turn.")
        self.is_interleaved = False
        return None

    def _side(self, profiled: Profiled) -> Side:
        plan = self._laboratory.plan._replace(steps=0, lines=False, step_ends_at=profiled.step_ends_at)
        return profiled.contender.command, plan


def _can_be_paused(side: Profiled, session: Session) -> bool:
    """A paused job keeps its accelerator's memory. And input that is fetched for it could arrive meanwhile."""
    summary = session.records[side.run].summary
    if side.ranks > 1 or summary.side != "host" or summary.device_type not in (None, CPU):
        return False
    # The other frameworks fetch input in threads that Python does not know of.
    if summary.framework == "pytorch" and not side.has_helpers:
        return True
    waits = session.narrowed([side.run]).rows("select typical_wait_ps from input_waits")
    return all(wait_ps < NOTABLE * (summary.step_time_ps or 0) for (wait_ps,) in waits)
