"""Stores of many runs, each with about 2,000 op rows."""

import json
import os
import random

from profdb.store.layout import new_file_name, partition_name
from profdb.store.store import Store
from tests.benchmarks.measuring import PROFDB, medians, once, show
from tests.builders import ROOT, SAMPLES, kineto, save

LAYERS = {f"model/block_{block}/{part}": 1000 for block in range(24) for part in ("attention", "ffn")}
OPS = {f"aten::op_{number}": 1 / 41 for number in range(41)}


def write_runs(folder, count):
    for number in range(count):
        chance = random.Random(number)
        pace = chance.lognormvariate(0, 0.1)
        layers = LAYERS | {"model/block_7/ffn": 1500 if number >= count // 2 else 1000}
        text = kineto.training(
            layers, 3, OPS, time_of=lambda *op, c=chance, p=pace: op[-1] * p * c.uniform(0.9, 1.1)
        )
        os.utime(save(folder / f"run{number:04}" / "w.json", text), (1.7e9 + number,) * 2)


def multiply(store, times):
    """More runs as hard links to the stored files, since only their number matters."""

    def add_copies(manifest):
        for run in list(manifest):
            for copy in range(1, times):
                record = manifest[run]
                for table, names in record.files.items():
                    record.files[table] = [new_file_name() for _ in names]
                    for old, new in zip(names, record.files[table], strict=True):
                        os.link(store / table / partition_name(run) / old, staging / new)
                manifest[f"{run}-{copy}"] = record

    with Store.at(store).staging() as staging:
        Store.at(store).commit(add_copies, staging)


def large_stores(folder):
    def command(store, *words):
        return [PROFDB, *words, "--store", folder / store]

    write_runs(folder / "runs", 1000)
    everything, some = ["ingest", folder / "runs" / "*"], ["ingest", folder / "runs" / "run0[0-3]*"]
    jobs = [command(f"jobs{count}", *some, "--jobs", count) for count in (2, 1)]
    two, one = medians(*jobs, rounds=1, fresh=[folder / "jobs1", folder / "jobs2"])
    show("Ingest 400 runs, two jobs", two, "one job", one)
    first = once(command("many", *everything, "--jobs", 2))
    show("Ingest 1,000 runs", first, "400 runs", two)
    show("Ingest them again", *medians(command("many", *everything)), "the first time", first)
    once(command("alone", "ingest", folder / "runs" / "run0000"))
    report = ["report", "top-ops", "--run", "run0000"]
    others = {
        "`trend`": ["trend"],
        "`trend --layer`": ["trend", "--layer", "model/block_7"],
        "`changes`": ["changes"],
    }
    alone, among, *costs = medians(
        command("alone", *report),
        command("many", *report),
        *(command("many", *words) for words in others.values()),
    )
    show("One-run report among 1,000 runs", among, "the run alone", alone)
    for name, cost in zip(others, costs, strict=True):
        show(f"{name} over 1,000 runs", cost, "a one-run report", among)
    multiply(folder / "many", 10)
    among, alone = medians(command("many", *report), command("alone", *report))
    show("One-run report among 10,000 runs", among, "the run alone", alone)


def check(folder):
    """The ten unchanged runs of a real Llama are each stored twice."""
    history, store = ROOT.parent / "shared" / "models" / "llama", ["--store", folder / "store"]
    once([PROFDB, "ingest", history / "base-*", history / "narrower", "--no-events", *store])
    for run in sorted(history.glob("base-*")):
        once([PROFDB, "ingest", run, "--run", f"{run.name}-again", "--no-events", *store])
    report, unchanged, changed, advice = medians(
        [PROFDB, "report", "top-ops", "--run", "narrower", *store],
        [PROFDB, "check", "base-10", "--baseline", "base-0?", *store],
        [PROFDB, "check", "narrower", "--baseline", "base-*", *store],
        [PROFDB, "advise", "narrower", *store],
        rounds=11,
    )
    show("`check` of an unchanged Llama against 9 runs", unchanged, "a one-run report", report)
    show("`check` of a changed Llama against 20 runs", changed, "a one-run report", report)
    show("`advise` on a Llama", advice, "a one-run report", report)


def many_ranks(folder):
    trace = json.loads((SAMPLES / "synthetic-gpus" / "rank0.pt.trace.json").read_bytes())
    for rank in range(512):
        trace["distributedInfo"] |= {"rank": rank, "world_size": 512}
        save(folder / "run" / f"rank{rank}.pt.trace.json", json.dumps(trace))
    store, alone = folder / "store", folder / "alone"
    all_ranks, one, html = medians(
        [PROFDB, "ingest", folder / "run", "--jobs", 1, "--store", store],
        [PROFDB, "ingest", folder / "run" / "rank0.pt.trace.json", "--store", alone],
        [PROFDB, "html", "-o", folder / "page.html", "--store", store],
        rounds=3,
        fresh=[store, alone],
    )
    show("One run of 512 small ranks, one job", all_ranks, "one rank", one)
    show("The page for that run", html, "its ingest", all_ranks)
    files = len(list(store.rglob("*.parquet")))
    print(
        f"A rank takes {(all_ranks.cpu_seconds - one.cpu_seconds) / 511:.3f} s of CPU. The run has {files} files."
    )
    last = (folder / "run" / "rank511.pt.trace.json").rename(folder / "last")
    growing = [PROFDB, "ingest", folder / "run", "--jobs", 1, "--store", folder / "growing"]
    once(growing)
    last.rename(folder / "run" / "rank511.pt.trace.json")
    show("The last rank, after the others are stored", once(growing), "all 512", all_ranks)


def page(folder):
    write_runs(folder / "runs", 200)
    store = ["--store", folder / "store"]
    commands = (
        [PROFDB, "ingest", folder / "runs" / "*", *store],
        [PROFDB, "html", "-o", folder / "page.html", *store],
    )
    ingest, html = medians(*commands, rounds=3, fresh=[folder / "store"])
    show(
        f"The page for 200 runs ({(folder / 'page.html').stat().st_size / 1e6:.1f} MB)",
        html,
        "their ingest",
        ingest,
    )
