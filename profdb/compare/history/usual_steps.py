"""What a history needs of each run."""

from typing import NamedTuple
from zlib import crc32

import numpy as np

from profdb.compare.causes.memory import peaks_of
from profdb.compare.load.calls import WORK, Unit
from profdb.compare.load.metrics import TIME, Metric
from profdb.compare.load.mix import own_mix
from profdb.compare.load.products import Products, products_of
from profdb.compare.load.runs import Loader
from profdb.compare.load.samples import sample_of
from profdb.model.aliases import Floats, Ints
from profdb.model.codes import Codes
from profdb.query.session import Session

# Bounds the memory that reading takes.
_RUNS_AT_ONCE = 250


class Facts(NamedTuple):
    devices: int
    is_per_step: bool
    peak_bytes: float | None
    # Equal for runs that do the same work under the same names.
    digest: int
    products: Products


class UsualStep(NamedTuple):
    # Rising codes, and the amount of each.
    units: Ints
    amounts: Floats
    facts: Facts


def usual_steps(session: Session, metric: Metric, units: Codes[Unit]) -> dict[str, UsualStep]:
    """Runs without the metric, damaged ones and those that lack kernels are left out."""
    loader, peaks, found = Loader(session, metric), peaks_of(session), {}
    unit_of, digest_of = np.zeros(0, np.int64), np.zeros(0, np.int64)
    whole = [
        run for run, record in session.records.items() if record.is_whole and not record.summary.has_holes
    ]
    for side in ("device", "host"):
        names = [run for run in whole if loader.side_of([run]) == side]
        for run in (
            run
            for first in range(0, len(names), _RUNS_AT_ONCE)
            for run in loader.read(names[first : first + _RUNS_AT_ONCE], side)
        ):
            sample = sample_of(loader, run, own_mix(run))
            if new := loader.calls.items[len(unit_of) :]:
                unit_of = np.append(unit_of, [units(call.unit) for call in new])
                digests = [
                    crc32(repr((call.layer, call.form, call.is_replayed)).encode()) * (call.kind in WORK)
                    for call in new
                ]
                digest_of = np.append(digest_of, digests)
            own, position = np.unique(unit_of[sample.call], return_inverse=True)
            # Calls that only some steps make depend on which steps were captured.
            digest = int(
                digest_of[sample.call] @ (sample.calls.round() * (sample.slack == 0)).astype(np.int64)
            ) * (metric == TIME)
            peak_bytes = peaks[run.name].peak_bytes if run.name in peaks else None
            facts = Facts(
                run.devices, run.is_per_step, peak_bytes, digest, products_of(sample, loader.calls.items)
            )
            found[run.name] = UsualStep(own, np.bincount(position, sample.usual).astype(np.float64), facts)
    return found
