"""A run as one usual step: what it calls, how often, and for how long."""

from dataclasses import dataclass

import numpy as np

from profdb.compare.load.calls import (
    COMMUNICATION_WAIT,
    COMPILE_WAIT,
    IDLE_WAIT,
    INPUT_WAIT,
    KINDS,
    OVERLAP,
    WORK,
    Kind,
)
from profdb.compare.load.metrics import TIME
from profdb.compare.load.mix import Mix, steps_by_sort
from profdb.compare.load.outliers import steady
from profdb.compare.load.runs import Loader, Rows, Run
from profdb.model.aliases import Floats, Ints


@dataclass
class Sample:
    run: Run
    # The step's time; else the sum of all amounts.
    whole: float
    # Codes of `Loader.calls`. The next arrays have one value for each.
    call: Ints
    calls: Floats
    cost: Floats
    mean: Floats
    # Without stalls.
    usual: Floats
    # How far `calls` can be off because the capture holds a periodic call once more or less.
    slack: Floats
    # Codes of `Loader.units`, and their amounts in each step of the main sort, which makes up `main_weight` of all.
    unit: Ints
    by_step: Floats
    main_weight: float


def sample_of(loader: Loader, run: Run, mix: Mix) -> Sample:
    rows, lengths = _with_waits(loader, run) if loader.metric == TIME else (run.rows, None)
    positions = steps_by_sort(run)
    rows = _with_free_grids(loader, rows, [positions[sort] for sort in mix.weights])
    call, row = _renumbered(rows.call)
    unit, unit_of = _renumbered(loader.traits().unit[call])
    sums, tables, whole = np.zeros((5, len(call))), [], 0.0
    for sort, weight in mix.weights.items():
        steps = np.array(positions[sort])
        own = np.isin(rows.step, steps)
        calls, cost, mean = (
            np.bincount(row[own], each[own], len(call)) / len(steps)
            for each in (rows.calls, rows.cost, rows.amount)
        )
        cells = unit_of[row[own]] * len(steps) + steps.searchsorted(rows.step[own])
        by_step = (
            np.bincount(cells, rows.amount[own], len(unit) * len(steps))
            .astype(np.float64)
            .reshape(len(unit), -1)
        )
        kept = steady(by_step).mean(axis=1) / np.where(by_step.any(axis=1), by_step.mean(axis=1), 1)
        seen = _steps_seen(row[own], rows.step[own], len(call))
        is_periodic = (len(steps) > 1) & ((seen < len(steps)) | ~np.isclose(calls, calls.round()))
        sums += weight * np.array(
            [calls, cost, mean, mean * kept[unit_of], is_periodic * calls / seen.clip(1)]
        )
        whole += weight * (mean.sum() if lengths is None else lengths[steps].mean())
        tables.append(by_step)
    step_ps = loader.session.records[run.name].summary.step_time_ps
    if lengths is not None and step_ps and run.is_per_step and len(positions) == 1:
        whole = step_ps
    ran = sums.any(axis=0)
    calls, cost, mean, usual, slack = sums[:, ran]
    main_weight = next(iter(mix.weights.values()))
    return Sample(run, float(whole), call[ran], calls, cost, mean, usual, slack, unit, tables[0], main_weight)


def _renumbered(codes: Ints) -> tuple[Ints, Ints]:
    """The codes that occur, and each one's position among them. Unlike `np.unique`, this sorts nothing."""
    occurs = np.bincount(codes) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[codes]


def _steps_seen(row: Ints, step: Ints, length: int) -> Ints:
    steps = int(step.max(initial=0)) + 1
    return np.bincount(np.unique_counts(row * steps + step).values // steps, minlength=length)


def _with_free_grids(loader: Loader, rows: Rows, sorts: list[list[int]]) -> Rows:
    """Without shapes, a grid that only some steps use shows a size that varies."""
    recoded, is_sized_by_grid = rows.call.copy(), loader.traits().is_sized_by_grid[rows.call]
    for steps in sorts:
        own = np.isin(rows.step, steps) & is_sized_by_grid
        codes, row = _renumbered(rows.call[own])
        for at in np.flatnonzero(_steps_seen(row, rows.step[own], len(codes)) < len(steps)).tolist():
            codes[at] = loader.calls(loader.calls.items[codes[at]]._replace(grid="*"))
        recoded[own] = codes[row]
    return rows._replace(call=recoded)


def _with_waits(loader: Loader, run: Run) -> tuple[Rows, Floats]:
    """The rows, with more that make each step add up; and the steps' lengths."""
    rows, count = run.rows, len(run.steps)
    kind_of_row = loader.traits().kind[rows.call]

    def time_of(*chosen: Kind) -> Floats:
        is_chosen = np.array([kind in chosen for kind in KINDS])[kind_of_row]
        return np.bincount(rows.step, rows.amount * is_chosen, count).astype(np.float64)

    work, python = time_of(*WORK), time_of(Kind.PYTHON)
    lengths, busy, *stated = np.array([step[3:] for step in run.steps], np.float64).T
    lengths = np.where(np.isnan(lengths), time_of(*Kind), lengths)
    busy = np.where(np.isnan(busy), np.minimum(work, lengths), busy)
    waits, left = {OVERLAP: work - busy}, lengths - busy
    ops = {COMMUNICATION_WAIT: Kind.COLLECTIVE, INPUT_WAIT: Kind.LOADING, COMPILE_WAIT: Kind.COMPILING}
    for (wait, kind), known in zip(ops.items(), stated, strict=True):
        # Without a timeline, such ops count as far as the step has room for them.
        waits[wait] = np.minimum(np.where(np.isnan(known), time_of(kind), known), left)
        left = left - waits[wait]
    waits[IDLE_WAIT] = left - python
    added = Rows(
        np.repeat(list(map(loader.calls, waits)), count),
        np.tile(np.arange(count), len(waits)),
        np.concatenate(list(waits.values())),
        np.ones(count * len(waits)),
        np.zeros(count * len(waits)),
    )
    return Rows._make(map(np.concatenate, zip(rows, added, strict=True))), lengths
