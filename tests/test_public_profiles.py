"""Real files against answers from XProf, HTA, TensorFlow and PyTorch."""

import json
import re
from functools import partial

import pytest

import profdb
from tests.builders import ROOT

AREAS = sorted(path.stem for path in (ROOT.parent / "shared" / "cases").glob("*.jsonl")) or ["all"]


@pytest.mark.parametrize("area", AREAS)
def test_known_answers(shared, tmp_path, area):
    stores = {}
    for case in map(json.loads, (shared / "cases" / f"{area}.jsonl").read_text().splitlines()):
        db = stores.setdefault(tuple(case["ingest"]), profdb.open(tmp_path / str(len(stores))))
        try:
            db.ingest([shared / path for path in case["ingest"]])
            refusal = ""
        except profdb.IngestError as error:
            refusal = str(error)
        if "refused" in case:
            assert re.search(case["refused"], refusal) and not len(db.runs()), case
        else:
            near = partial(pytest.approx, rel=case.get("tolerance", 1e-9))
            expected = [tuple(near(v) if type(v) in (int, float) else v for v in row) for row in case["rows"]]
            assert db.query(case["sql"]).rows == expected, case


def test_planted_regressions_are_caught_with_few_false_alarms(shared, tmp_path):
    false_alarms, unchanged = [], 0
    for name, truth in json.loads((shared / "captures" / "truth.json").read_text()).items():
        db = profdb.open(tmp_path / name)
        db.ingest(shared / "captures" / name / "*", events=False)
        runs = db.runs("run*").column("run")
        good, bad = runs[: runs.index(truth["first_bad"])], runs[runs.index(truth["first_bad"]) :]
        assert [(row["run"], row["cause"].split("/")[0]) for row in db.changes()] == [
            (bad[0], truth["layer"])
        ]
        assert db.check("starved", good).rows[0][0] == "input"
        for base, new in zip(good, bad, strict=False):
            assert db.check(new, good).rows[0][0].startswith(truth["layer"])
            assert db.diff(base, new, by="layer", depth=1).rows[0][:2] == (truth["layer"], "slower")
        false_alarms += [(name, run) for run in good if not db.check(run, good).passed]
        unchanged += len(good)
    assert len(false_alarms) <= unchanged / 20, false_alarms
