"""False alarms and detection of `check` on simulated runs, beside a fixed limit on step time."""

from typing import NamedTuple

import numpy as np

from profdb.compare.load.calls import Kind, Unit
from profdb.compare.load.outliers import steady
from profdb.compare.thresholds import Thresholds
from profdb.compare.timing.speed import judge_speeds

LAYERS, OPS, STEPS, BASELINE_RUNS, FIXED_LIMIT = 8, 6, 10, 10, 0.10
UNITS = [Unit(Kind.COMPUTE, f"layer_{layer}", f"op_{op}") for layer in range(LAYERS) for op in range(OPS)]


class Machine(NamedTuple):
    """Standard deviations of logarithms, and the chance that a layer stalls in a step."""

    drift: float
    by_op_type: float
    by_op: float
    by_step: float
    stalls: float


MACHINES = {"quiet": Machine(0.02, 0.005, 0.01, 0.02, 0.002), "noisy": Machine(0.2, 0.05, 0.05, 0.1, 0.02)}


class Rates(NamedTuple):
    alarms: float
    named: float
    fixed_limit: float


def simulated_run(random, costs, machine):
    # Heavy tails, as on a shared machine.
    logs = machine.drift * random.standard_t(5) / 1.29 + random.normal(0, machine.by_op_type, (1, OPS, 1))
    logs = (
        logs
        + random.normal(0, machine.by_op, (LAYERS, OPS, 1))
        + random.normal(0, machine.by_step, (LAYERS, OPS, STEPS))
    )
    stalls = np.where(random.random((LAYERS, 1, STEPS)) < machine.stalls, random.uniform(2, 10), 1)
    return (costs[:, :, None] * np.exp(logs) * stalls).reshape(-1, STEPS)


def slower_parts(amounts, by_step):
    """What `check` would list. Only time changes here, so the test of speed is all of it."""
    base, new, whole = amounts[:-1], amounts[-1:], np.median(amounts[:-1].sum(axis=1))
    speeds = judge_speeds(UNITS, base, new, by_step, whole, "host", Thresholds(), has_drift=True)
    excess = new[0] / speeds.drift - (base / speeds.base_drifts[:, None]).mean(axis=0)
    nets = {group.name: excess[group.units].sum() for group, _ in speeds.moved}
    if speeds.is_everything_real and speeds.drift > 1:
        nets["everything alike"] = whole * (speeds.drift - 1)
    is_slower = sum(nets.values()) > Thresholds().min_share * whole
    return sorted((name for name in nets if nets[name] > 0 and is_slower), key=lambda name: -nets[name])


def rates(machine_name, where, slowdown, trials=1000):
    random, machine, tally = np.random.default_rng(0), MACHINES[machine_name], np.zeros(3)
    for _ in range(trials):
        costs = 1e9 * random.lognormal(0, 0.3, (LAYERS, 1)) * random.lognormal(0, 1, (1, OPS))
        runs = [simulated_run(random, costs, machine) for _ in range(BASELINE_RUNS)]
        costs[: 1 if where == "one layer" else LAYERS] *= 1 + slowdown
        runs.append(simulated_run(random, costs, machine))
        step_times = [float(np.median(run.sum(axis=0))) for run in runs]
        amounts = np.array([steady(run).mean(axis=1) for run in runs])
        names = slower_parts(amounts, steady(runs[-1]).T)
        is_right = names[:1] == ["layer_0" if where == "one layer" else "everything alike"]
        tally += bool(names), is_right, step_times[-1] > (1 + FIXED_LIMIT) * np.median(step_times[:-1])
    return Rates(*tally / trials)


def main():
    print(
        "| Slowdown | Quiet: `check` | right cause | 10% limit | Noisy: `check` | right cause | 10% limit |"
    )
    print("|---|" + "---:|" * 6)
    cases = [(where, slowdown) for where in ("one layer", "all layers") for slowdown in (0.05, 0.1, 0.2, 0.5)]
    for where, slowdown in [("none", 0), *cases]:
        cells = [f"{rate:.1%}" for machine in MACHINES for rate in rates(machine, where, slowdown)]
        cells[1::3] = cells[1::3] if slowdown else ["", ""]
        print(
            f"| {f'{slowdown:.0%} in {where}' if slowdown else 'none (false alarms)'} | {' | '.join(cells)} |"
        )


if __name__ == "__main__":
    main()
