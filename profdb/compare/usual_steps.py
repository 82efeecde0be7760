"""Each run's usual step, by unit."""

from typing import NamedTuple

import numpy as np

from profdb.compare import robust
from profdb.compare.metrics import Metric
from profdb.compare.naming import Unit, unit_of
from profdb.compare.samples import Samples
from profdb.model.aliases import Floats, Ints
from profdb.model.codes import Codes
from profdb.query.session import Session


class UsualStep(NamedTuple):
    # Rising codes. The arrays have one value for each.
    units: Ints
    amounts: Floats
    # In the step where each is smallest.
    least: Floats
    calls: Floats
    devices: int


def usual_steps(session: Session, metric: Metric, units: Codes[Unit]) -> dict[str, UsualStep]:
    """Runs without the metric, and damaged ones, are left out."""
    sides = {
        run: record.summary.side or "device" for run, record in session.records.items() if record.is_whole
    }
    samples = Samples(session, metric, sides, per_step=True, by_layer=True)
    unit_of_item, steps = np.zeros(0, np.int64), {}
    for sample in samples:
        if new := samples.items[len(unit_of_item) :]:
            unit_of_item = np.append(unit_of_item, [units(unit_of(item)) for item in new])
        present, amounts = sample.by(unit_of_item)
        if amounts.any():
            usual = robust.steady(amounts).mean(axis=1)
            calls = np.bincount(unit_of_item[sample.items], sample.calls)[present].astype(np.float64)
            steps[sample.run] = UsualStep(present, usual, amounts.min(axis=1), calls, sample.devices)
    return steps
