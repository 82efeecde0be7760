"""The score of `check` and `diff` on pairs of public GPU captures, beside a limit on kernel time."""

import json
from collections import Counter

import profdb
from tests.builders import ROOT

KERNEL_LIMIT, NAMED_CAUSES = 0.05, 4
# Whether the new run must fail against the base, and the base against the new run.
MUST_FAIL = {
    "slower": (True, False),
    "faster": (False, True),
    "level": (False, False),
    "same": (False, False),
}
KERNEL_TIME = """
    select sum(self_time_ps) / coalesce(any_value(steps), 1)
    from stored.op_steps as o join runs using (run)
    where o.side = 'device' and (step is not null or steps is null)
"""


def score(shared, store, is_chosen=lambda pair: True):
    db, tally = profdb.open(store), Counter()
    for pair in filter(is_chosen, map(json.loads, (shared / "pairs.jsonl").read_text().splitlines())):
        base, new = runs = [pair[side].removeprefix("corpus/").replace("/", ".") for side in ("base", "new")]
        for run, side in zip(runs, ("base", "new"), strict=True):
            db.ingest(shared / pair[side], run=run, events=False)
        kernel_ps = {run: db.query(KERNEL_TIME, runs=run).rows[0][0] for run in runs}
        for (run, baseline), must_fail in zip(
            [(new, base), (base, new)], MUST_FAIL.get(pair["verdict"], ()), strict=False
        ):
            group = (
                "slowdowns"
                if must_fail
                else "speed-ups"
                if pair["verdict"] in ("slower", "faster")
                else "harmless"
            )
            is_over = kernel_ps[run] > (1 + KERNEL_LIMIT) * kernel_ps[baseline]
            tally[group] += 1
            tally[group, "profdb"] += (db.check(run, baseline).verdict == "slower") == must_fail
            tally[group, "limit"] += is_over == must_fail
        kinds = db.diff(base, new, by="cause").column("kind")
        is_named = all(set(cause.split("|")) & set(kinds[:NAMED_CAUSES]) for cause in pair["causes"])
        tally["pairs"] += 1
        tally["pairs", "profdb"] += is_named and set(kinds).isdisjoint(pair["never"])
    return tally


def table(folder):
    tally = score(ROOT.parent / "shared", folder / "store")
    for group in ("slowdowns", "speed-ups", "harmless", "pairs"):
        print(f"| {group} | {tally[group]} | {tally[group, 'profdb']} | {tally[group, 'limit']} |")
