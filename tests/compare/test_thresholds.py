"""Each threshold of a comparison, with a case just below it and one just above. A test has its threshold's name."""

import itertools
from datetime import datetime, timedelta

import numpy as np
import pytest

import profdb
from profdb.compare.causes.memory import peak_scale
from profdb.compare.history.shifts import time_shifts
from profdb.compare.load.calls import Kind, Unit
from profdb.compare.load.outliers import level_of, steady
from profdb.compare.thresholds import Thresholds
from profdb.compare.timing.drift import DriftGauge
from profdb.compare.timing.speed import judge_speeds
from tests.builders import US, save
from tests.builders.gpu_program import Program
from tests.builders.kineto import step, trace

SHAPES = [[64, 64]]
# Layer, op, microseconds and shapes. A step of this model takes 10 ms.
MODEL = [(layer, "aten::gelu", 2000, SHAPES) for layer in "abcde"]


def product(layer, time, rows=64, inputs=64, outputs=64):
    return layer, "aten::mm", time, [[rows, inputs], [inputs, outputs]]


def traced(steps, side):
    """An op of None is a wait for input. A fifth field names the kernel."""
    program = Program()
    for number, ops in enumerate(steps):
        start = program.now
        for layer, op, time, shapes, *kernel in ops:
            with program.inside(layer):
                if op and side == "device":
                    program.run(op, time, *kernel or [op], shapes=shapes, dtype="float")
                elif op:
                    program.python(1)
                    with program.inside(op, "cpu_op", Input_Dims=shapes, Input_type=["float"] * len(shapes)):
                        program.python(time)
                else:
                    program.python(time)
        if side == "device":
            program.item()
        program.events.append(step(number, start, program.now - start))
    return trace(program.events)


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    """A run is its ops in every step, or a tuple with each step's. The last run is the candidate."""
    folder, numbers, stored = tmp_path_factory.mktemp("thresholds"), itertools.count(), {}
    db = profdb.open(folder / "store")

    def compare(*runs, side="device"):
        names = []
        for position, run in enumerate(runs):
            if (key := repr((position, run, side))) not in stored:
                stored[key] = name = f"run-{next(numbers)}"
                file = save(
                    folder / f"{name}.json", traced(run if isinstance(run, tuple) else (run,) * 4, side)
                )
                db.ingest(
                    file, run=name, date=datetime(2026, 1, 1) + timedelta(days=position), events=False, jobs=1
                )
            names.append(stored[key])
        return db.diff(names[:-1], names[-1], by="cause")

    return compare


def causes(diff, column="kind"):
    return [row[column] for row in diff if row["is_confirmed"] and row["kind"] not in ("drift", "rest")]


def test_min_share(compare):
    verdicts = [compare(MODEL, [*MODEL, ("a", "aten::sort", time, SHAPES)]).verdict for time in (40, 60)]
    assert verdicts == ["same", "slower"]


def test_min_effect(compare):
    wider = ([*MODEL, product("a", 5000 * factor, outputs=80)] for factor in (1.04, 1.06))
    assert [compare([*MODEL, product("a", 5000)], each).verdict for each in wider] == ["same", "slower"]


def test_min_runs(add, db):
    found = []
    for day in range(9):
        add(f"r{day}", slow=lambda _, layer, __, day=day: 2 if day > 5 and layer == "embed" else 1)
        found += [db.changes().column("run")] if day > 6 else []
    assert found == [[], ["r6"]]


def test_naming_part(compare):
    assert [causes(compare(MODEL, [*MODEL, ("a", "aten::sort", time, SHAPES)])) for time in (8, 12)] == [
        [],
        ["work"],
    ]


@pytest.mark.parametrize(("side", "level", "slower"), [("device", 1.04, 1.06), ("host", 1.12, 1.18)])
def test_level_margin(compare, side, level, slower):
    base = [*MODEL, ("a", "aten::sort", 5000, SHAPES)]
    replaced = ([*MODEL, ("b", "aten::topk", 5000 * factor, SHAPES)] for factor in (level, slower))
    assert [compare(base, each, side=side).verdict for each in replaced] == ["same", "slower"]


def test_autotuned_margin(compare):
    def convolving(time, kernel, others=20_000):
        shapes = [[8, 3, 32, 32], [8, 3, 3, 3]]
        return [
            ("a", "aten::cudnn_convolution", time, shapes, kernel),
            ("b", "aten::cudnn_convolution", others, shapes, "fprop"),
        ]

    diffs = [compare(convolving(2000, "fprop_a"), convolving(time, "fprop_b")) for time in (2500, 2700)]
    assert list(map(causes, diffs)) == [[], ["kernel"]]
    assert causes(compare(convolving(2000, "fprop_a", 100), convolving(2300, "fprop_b", 100))) == ["kernel"]


def test_cost_model_error(compare):
    """The flops say 500 more, and the noisy time 1,000 more."""
    diff = compare(
        [*MODEL, product("a", 2000)],
        [*MODEL[:-1], ("e", "aten::gelu", 2001, SHAPES), product("a", 3000, outputs=80)],
        side="host",
    )
    assert 600 * US < causes(diff, "net_ps")[0] < 680 * US


def test_low_rank(compare):
    def adapted(rank):
        return [*MODEL, product("a", 100, outputs=rank), product("a", 100, inputs=rank)]

    assert [causes(compare(MODEL, adapted(rank))) for rank in (8, 9)] == [["layers"], ["work"]]


def test_place_share(compare):
    def names(time):
        base = [*MODEL, ("net/x", "aten::gelu", time, SHAPES), ("net/y", "aten::gelu", time, SHAPES)]
        return causes(
            compare(
                base, [*base, ("net/x", "aten::sort", 300, SHAPES), ("net/y", "aten::topk", 200, SHAPES)]
            ),
            "name",
        )

    assert [names(2300), names(2700)] == [["net"], ["net/x", "net/y"]]


def test_rounded_size(compare):
    def model(rows, other):
        return [
            product("a", rows * 50, rows),
            product("b", rows * 50, rows),
            ("c", "aten::sort", other * 5, [[other]]),
        ]

    assert [causes(compare(model(64, 200), model(128, other))) for other in (408, 420)] == [
        ["size"],
        ["size", "work"],
    ]


def test_same_work_and_similar_work(compare):
    def baseline(time):
        side = compare([*MODEL, ("a", "aten::sort", time, SHAPES)], MODEL, MODEL).comparison.base
        return len(side.runs), side.whole > side.samples[-1].whole

    assert [baseline(time) for time in (80, 130, 900, 1300)] == [
        (2, True),
        (2, False),
        (2, False),
        (1, False),
    ]


def ragged(scale=1, in_a=1):
    """The rows differ from step to step."""
    scales = {layer: scale * (in_a if layer == "a" else 1) for layer in "abcde"}
    return tuple(
        [
            product(layer, 10 * rows * own, round(rows * own), outputs=ord(layer))
            for layer, own in scales.items()
        ]
        for rows in (90, 100, 110, 101)
    )


def test_ragged_range(compare):
    assert [compare(ragged(), ragged(scale)).verdict for scale in (1.8, 2.2)] == ["same", "slower"]


@pytest.mark.parametrize(("runs", "usual", "more"), [(5, 1.04, 1.07), (1, 1.2, 1.3)])
def test_free_cost_tolerance(compare, runs, usual, more):
    assert [causes(compare(*[ragged()] * runs, ragged(in_a=factor))) for factor in (usual, more)] == [
        [],
        ["work"],
    ]


def test_runs_to_confirm(compare):
    slower = [("a", "aten::gelu", 5000, SHAPES), *MODEL[1:]]
    assert [compare(*[MODEL] * runs, slower, side="host").verdict for runs in (4, 5)] == ["same", "slower"]


def waiting(*times):
    return tuple([("load_batch", None, time, []), *MODEL] for time in times)


def test_steps_to_confirm(compare):
    diffs = [compare(waiting(10, 10, 10), waiting(*[3000] * steps), side="host") for steps in (2, 3)]
    assert [diff.verdict for diff in diffs] == ["same", "slower"]


def test_clearly_longer(compare):
    diffs = [compare(waiting(*[2000] * 4), waiting(*[time] * 4), side="host") for time in (3800, 4200)]
    assert [diff.verdict for diff in diffs] == ["same", "slower"]


@pytest.mark.parametrize(
    ("side", "too_little", "enough"), [("device", 12_000, 8000), ("host", 600_000, 400_000)]
)
def test_unchanged_to_measure_drift(compare, side, too_little, enough):
    drifted = [(layer, op, time * 1.04, shapes) for layer, op, time, shapes in MODEL]
    diffs = [
        compare(MODEL, [*drifted, ("f", "aten::sort", time, SHAPES)], side=side)
        for time in (too_little, enough)
    ]
    assert [diff.drift for diff in diffs] == [1, pytest.approx(1.04)]


def test_most_and_nearly_all(compare):
    """The batch has changed if most products say so, and the samples if nearly all do."""

    def doubled(products):
        return [
            product(layer, 1000 * (1 + (at < products)), 64 * (1 + (at < products)), inputs=64 + at)
            for at, layer in enumerate("abcdefghij")
        ]

    diffs = [compare(doubled(0), doubled(products)) for products in (4, 6, 7, 9)]
    assert [causes(diff)[0] for diff in diffs] == ["work", "size", "size", "size"]
    assert ["a sample takes" in causes(diff, "why")[0] for diff in diffs] == [False, False, False, True]


def test_notable(compare):
    diffs = [
        compare(MODEL, [*MODEL, ("a", "aten::sort", 1000, SHAPES), ("a", "aten::topk", time, SHAPES)])
        for time in (80, 120)
    ]
    assert ["topk" in causes(diff, "why")[0] for diff in diffs] == [False, True]


def test_stall_factor():
    assert [steady(np.array([[10.0, 10, longest]])).max() for longest in (14, 16)] == [14, 10]


def test_outlier_deviations():
    """The steps' standard deviation is estimated as 14.8."""
    usual = [90.0, 90, 90, 100, 100, 110, 110, 110]
    assert [steady(np.array([[*usual, longest]])).max() == longest for longest in (140, 150)] == [True, False]


def test_values_to_tell_outliers():
    assert [steady(np.array([[*[100.0] * (steps - 1), 140]])).max() for steps in (4, 5)] == [140, 110]
    assert [level_of(np.array([*[100.0] * (runs - 1), 400])) > 110 for runs in (4, 5)] == [True, False]


UNITS = [Unit(Kind.COMPUTE, layer, op) for layer in "abcdefgh" for op in "wxyz"]


def least_found(side, is_changed, runs=1):
    """The least slowdown of some units, in percent, that the test of speed finds against equal runs."""
    base, chosen = np.full((runs, len(UNITS)), 1e9), np.array(list(map(is_changed, UNITS)))
    for percent in range(1, 400):
        new = base[:1] * (1 + chosen * percent / 100)
        speeds = judge_speeds(UNITS, base, new, new, base[0].sum(), side, Thresholds(), has_drift=True)
        if speeds.moved or speeds.is_everything_real:
            return percent
    return None


@pytest.mark.parametrize(
    ("side", "percents"), [("exact", (7, 9, 11)), ("device", (14, 18, 16)), ("host", (45, 60, 110))]
)
def test_part_spread_whole_spread_and_false_alarm_rates(side, percents):
    changes = lambda unit: unit.layer == "a", lambda unit: unit.op == "w", lambda unit: True
    assert tuple(least_found(side, is_changed) for is_changed in changes) == percents


def test_drift_agreement_and_usual_drift():
    def drift(ratios):
        units = [Unit(Kind.COMPUTE, "abcdefghijklmnopqrst"[at], "op") for at in range(len(ratios))]
        return DriftGauge(units, np.full(len(ratios), 100.0)).of_layers(100 * np.array(ratios))

    # A slightly larger camp wins if it is near, and not if it would take an unusual drift.
    assert [drift([1] * 9 + [ratio] * 11) > 1.1 for ratio in (1.22, 1.35)] == [True, False]
    assert [drift([0.98] * 11 + [ratio] * 9) for ratio in (1.2, 1.5)] == [
        pytest.approx(1.04, abs=0.02),
        pytest.approx(0.98),
    ]


def test_false_alarm_rates_of_a_figure():
    scale = peak_scale(Thresholds())
    assert [scale.compare(np.array([[1000.0]]), np.array([[peak]])).is_real[0] for peak in (1120, 1129)] == [
        False,
        True,
    ]


def test_false_shift_rate():
    def shifts(percent):
        amounts = np.random.default_rng(0).lognormal(20, 0.04, (20, len(UNITS)))
        amounts[10:, :4] *= 1 + percent / 100
        return time_shifts(UNITS, amounts, np.full(20, np.nan), "host", 3, Thresholds(0, 0))

    assert next(percent / 10 for percent in range(20, 200) if shifts(percent / 10)) == 6.8
