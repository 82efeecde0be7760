"""How often `ab` fails unchanged code, and finds the same work made 10% slower, beside `check` on one run of each.

The load is whatever else the machine is doing. Trials of both kinds take turns for `MINUTES`, by default 25.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from statistics import median

from tests.builders import ROOT
from tests.builders.repository import Project

# The slowdown runs no op, so no profile shows it as work. It counts CPU time, and so meets the load as the step does.
_SLOWED_LOOP = """
        optimizer.zero_grad()
        until = time.thread_time() + {slowdown} * (time.thread_time() - began)
        while time.thread_time() < until:
            pass
        began = time.thread_time()
"""
_SLOWDOWNS = {"Unchanged": 0, "10% slower": 0.1}


def _script(slowdown):
    text = (ROOT / "data_samples" / "scripts" / "train.py").read_text("utf-8")
    text = text.replace("import argparse", "import argparse\nimport time").replace(
        "default=10", "default=2000"
    )
    text = text.replace("    for tokens in", "    began = time.thread_time()\n    for tokens in")
    return text.replace("\n        optimizer.zero_grad()\n", _SLOWED_LOOP.format(slowdown=slowdown))


def _profdb(project, *words):
    command = [sys.executable, "-m", "profdb", "--store", project.root.parent / "store", *words]
    return json.loads(subprocess.run(command, cwd=project.root, capture_output=True).stdout)


def trial(slowdown):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder, "project"))
        project.commit({"train.py": _script(0)})
        project.commit({"train.py": _script(slowdown), "notes.txt": "A second commit."})
        load, started = os.getloadavg()[0], time.monotonic()
        ab = _profdb(project, "ab", "HEAD^1", "-f", "object", "--", sys.executable, "train.py")
        seconds = time.monotonic() - started
        single = _profdb(project, "check", "ab1-new", "--baseline", "ab1-base", "-f", "object")
    figures = (
        "verdict",
        "status",
        "error",
        "change",
        "low_change",
        "high_change",
        "base_ps",
        "rounds",
        "steps",
    )
    return {name: ab.get(name) for name in figures} | {
        "slowdown": slowdown,
        "seconds": seconds,
        "load": load,
        "single_status": single["status"],
        "single_change": single.get("new_ps", 0) / single.get("base_ps", 1) - 1,
    }


def table(trials):
    yield "| Commit | Trials | `ab` fails | Unclear | Median time | Longest | `check` fails | A 5% limit fails |"
    yield "|---|---:|---:|---:|---:|---:|---:|---:|"
    for name, slowdown in _SLOWDOWNS.items():
        own = [each for each in trials if each["slowdown"] == slowdown]
        seconds = [each["seconds"] for each in own]
        cells = [
            name,
            len(own),
            sum(each["status"] == 1 for each in own),
            sum(each["verdict"] == "unknown" for each in own),
            f"{median(seconds):.0f} s",
            f"{max(seconds):.0f} s",
            sum(each["single_status"] == 1 for each in own),
            sum(each["single_change"] > 0.05 for each in own),
        ]
        yield f"| {' | '.join(map(str, cells))} |"


def main():
    trials, end = [], time.monotonic() + 60 * float(os.environ.get("MINUTES", 25))
    for slowdown in cycle(_SLOWDOWNS.values()):
        if len(trials) >= len(_SLOWDOWNS) and time.monotonic() > end:
            break
        trials.append(trial(slowdown))
        print(json.dumps(trials[-1]), file=sys.stderr, flush=True)
    print("\n".join(table(trials)))


if __name__ == "__main__":
    main()
