"""A change in step time, split into parts that add up to it."""

from statistics import median
from typing import NamedTuple

import numpy as np

from profdb.compare.causes import Cause
from profdb.compare.comparison import Comparison
from profdb.compare.idle import idle_changes
from profdb.compare.kinds import COLLECTIVE, COMPILE, INPUT, RUN_WIDE
from profdb.query.session import Session

_EXPOSED = """
    select run, sum(exposed_communication_ps) / any_value(device_steps)
    from stored.device_time join _divisors using (run) where side = 'device' group by run
"""
IDLE = "idle"
_MOST_PARTS, _LEAST_SHARE = 7, 0.02


class Part(NamedTuple):
    name: str
    delta_ps: int
    why: str


class StepTimes(NamedTuple):
    """Where a usual step of some runs goes."""

    step: float
    compute: float
    communication: float
    compilation: float
    input_wait: float

    @property
    def not_working(self) -> float:
        return self.step - self.compute - self.communication - self.compilation


class StepSplit:
    def __init__(self, session: Session, comparison: Comparison, base: list[str], new: list[str]) -> None:
        self._comparison, self._is_device = comparison, comparison.compared.side == "device"
        exposed = dict(session.rows(_EXPOSED)) if self._is_device else {}
        before, after = (self._times(session, runs, exposed) for runs in (base, new))
        # Streams and threads run side by side, so their ops can add up to more than the step.
        self._scale = min(
            1, *(max(each.step - each.communication, 0) / (each.compute or 1) for each in (before, after))
        )
        self.before, self.after = (
            each._replace(compute=each.compute * self._scale) for each in (before, after)
        )
        self.input_ps = self.after.input_wait - self.before.input_wait
        not_working = self.after.not_working - self.before.not_working
        if self._is_device:
            # A wait for input costs nothing while the device still has work.
            self.input_ps = _part_of(not_working, self.input_ps)
        self.idle_ps = not_working - self.input_ps
        changes = idle_changes(session, base, new) if self._is_device else []
        changes = [each for each in changes if each.cause != INPUT and each.delta_ps * self.idle_ps > 0]
        # The breakdown has means, and a usual step can hold less of them.
        scale = min(self.idle_ps / sum(each.delta_ps for each in changes), 1) if changes else 0
        self.idle_causes = [(f"{IDLE}: {cause}", delta * scale, why) for cause, delta, why in changes]

    def parts(self, causes: list[Cause], layer_drift: float, drift: float) -> list[Part]:
        """The largest first. `layer_drift` takes a cause from the baseline's speed to the new one."""
        before, after = self.before, self.after
        own = [(each.name, each.net * layer_drift * self._scale, each.why) for each in causes]
        unnamed = after.compute - before.compute - sum(delta for _, delta, _ in own)
        # A drift is a median of ratios. Beyond what is left to explain, the next part would only take it back.
        drifted = _part_of(unnamed, (drift - 1) * before.compute)
        found = [
            *own,
            ("drift", drifted, "the speed of what did not change, as on another machine"),
            ("other ops", unnamed - drifted, "changes that are each too small or too noisy to name"),
            (RUN_WIDE[INPUT], self.input_ps, "waiting for input"),
            (
                "communication",
                after.communication - before.communication,
                "collectives with no compute beside them",
            ),
            (RUN_WIDE[COMPILE], after.compilation - before.compilation, "compiling during the steps"),
            *self.idle_causes,
            (
                IDLE,
                self.idle_ps - sum(delta for _, delta, _ in self.idle_causes),
                "the device waits for the host"
                if self._is_device
                else "no op runs, or fewer run side by side",
            ),
        ]
        found.sort(key=lambda part: -abs(part[1]))
        least = _LEAST_SHARE * abs(found[0][1])
        parts = [
            Part(name, round(delta), why) for name, delta, why in found[:_MOST_PARTS] if abs(delta) > least
        ]
        left = round(after.step - before.step) - sum(part.delta_ps for part in parts)
        if parts and abs(left) <= _MOST_PARTS:
            # Only rounding is left.
            return [parts[0]._replace(delta_ps=parts[0].delta_ps + left), *parts[1:]]
        return parts + [Part("the rest", left, "")] * bool(left)

    def _times(self, session: Session, runs: list[str], exposed: dict[str, float | None]) -> StepTimes:
        comparison = self._comparison
        kinds = np.array([unit.kind for unit in comparison.units.items])
        by_kind = kinds == np.array(["compute", COLLECTIVE, COMPILE, INPUT])[:, None]
        # Medians, as the step time is one.
        by_run = [np.median(by_kind @ comparison.by_step(run), axis=1) for run in runs]
        compute, communication, compilation, waiting = np.median(by_run, axis=0).tolist()
        if self._is_device:
            communication = min(communication, median(exposed.get(run) or 0 for run in runs))
        waits = [comparison.figures[run].input_wait_ps for run in runs]
        return StepTimes(
            median(session.records[run].summary.step_time_ps or 0 for run in runs),
            compute,
            communication,
            compilation,
            waiting if np.isnan(waits).all() else float(np.nanmedian(waits)),
        )


def _part_of(change: float, part: float) -> float:
    return float(np.clip(part, min(change, 0), max(change, 0)))
