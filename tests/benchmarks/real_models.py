"""The score of `check` on histories of real models, beside a fixed limit on step time."""

import json
import os
import re
from collections import Counter
from pathlib import Path
from statistics import median

import profdb
from tests.benchmarks.simulation import FIXED_LIMIT
from tests.builders import ROOT

# Folders of histories. The scripts in `tests/histories` write more.
MODELS = os.environ.get("MODELS", str(ROOT.parent / "shared" / "models")).split(os.pathsep)


def score(history, store):
    """A change is placed if `where` matches the first cause's name, and explained if `what` matches its row."""
    truth, db, tally = json.loads((history / "truth.json").read_text()), profdb.open(store), Counter()
    db.ingest([run for run in history.iterdir() if run.is_dir()], events=False)
    steps = dict(db.query("select run, step_time_ps from runs").rows)
    for run, step_ps in steps.items():
        check, wanted = db.check(run, "base-*"), truth.get(run, {})
        first = next(iter(check), {})
        usual = median(time for other, time in steps.items() if other.startswith("base-") and other != run)
        is_over = step_ps > (1 + FIXED_LIMIT) * usual
        if "noted" in wanted:
            # A larger batch may pass or fail, as long as it is told.
            is_told = bool(re.search(wanted["noted"], " ".join(check.causes.column("why"))))
            tally.update(changes=1, found=is_told, placed=is_told, explained=is_told, limit_found=is_over)
        elif "where" in wanted:
            placed = bool(first and re.search(wanted["where"], first["name"]))
            words = " | ".join(value for value in first.values() if isinstance(value, str))
            explained = placed and bool(re.search(wanted["what"], words))
            tally.update(
                changes=1, found=bool(first), placed=placed, explained=explained, limit_found=is_over
            )
        else:
            tally.update(harmless=1, alarms=bool(first), limit_alarms=is_over)
    return tally


def table(folder):
    columns = ("changes", "found", "placed", "explained", "harmless", "alarms", "limit_found", "limit_alarms")
    for history in sorted(each for models in MODELS for each in Path(models).iterdir()):
        tally = score(history, folder / history.name)
        print(f"| {history.name} | {' | '.join(str(int(tally[name])) for name in columns)} |", flush=True)
