"""Whole commands, taking turns, so that a drifting machine treats them alike."""

import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

PROFDB = Path(sys.executable).with_name("profdb")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.megabytes:,.0f} MB"


def once(words):
    """The memory is that of the largest process."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    # A small process in between, since a child's peak starts from its parent's size.
    code = "import resource as r, subprocess as s, sys, time; t = time.perf_counter()"
    code += "; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL)"
    code += "; u = r.getrusage(r.RUSAGE_CHILDREN)"
    code += "; print(time.perf_counter() - t, u.ru_utime + u.ru_stime, u.ru_maxrss * 1024 / 1e6)"
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, words)], env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return Cost(*map(float, done.stdout.split()))


def medians(*commands, rounds=5, fresh=()):
    """`fresh` names folders to delete before each round."""
    costs = []
    for _ in range(min(rounds, int(os.environ.get("ROUNDS", rounds)))):
        for folder in fresh:
            shutil.rmtree(folder, ignore_errors=True)
        costs.append([once(words) for words in commands])
    return [Cost(*map(statistics.median, zip(*own, strict=True))) for own in zip(*costs, strict=True)]


def show(what, ours, beside, theirs):
    ratios = " | ".join(f"{own / other:.2f}" for own, other in zip(ours, theirs, strict=True))
    print(f"| {what} | {ours} | {beside} | {theirs} | {ratios} |", flush=True)


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
