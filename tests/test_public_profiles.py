"""Real files against answers from XProf, HTA, TraceLens, TensorFlow and PyTorch."""

import json
import re
from collections import defaultdict
from functools import partial

import pytest

import profdb
from tests.benchmarks import gpu_pairs
from tests.benchmarks.real_models import score
from tests.conftest import slow

AREAS = [
    *("misreads", "shapes", "explain", "steps", "serving", "modern-jobs"),
    *("allocation-log", "awkward-json", "awkward-text", "awkward-xspace", "kineto", "memory-snapshot"),
    *("idle", "more-formats", "op-profile", "tf1", "tfprof", "tpu", "xspace"),
]


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    """The store of some arguments to `ingest`, and what that said. Several areas ask about the same files."""
    done = {}

    def ingested(cli, words):
        if words not in done:
            db = profdb.open(tmp_path_factory.mktemp("answers"))
            done[words] = db, cli("ingest", "--store", db.path, *words)
        return done[words]

    return ingested


@pytest.mark.parametrize("area", AREAS)
def test_known_answers(shared, cli, ingested, area):
    by_input = defaultdict(list)
    for case in map(json.loads, (shared / "cases" / f"{area}.jsonl").read_text().splitlines()):
        by_input[*case.get("options", []), *(shared / path for path in case["ingest"])].append(case)
    for words, cases in by_input.items():
        db, ingest = ingested(cli, words)
        for case in cases:
            assert ingest.status == 2 * ("refused" in case), (case, ingest.err)
            if "refused" in case:
                assert re.search(case["refused"], ingest.err, re.DOTALL) and not len(db.runs()), case
            elif "command" in case:
                done = cli(*case["command"], "--store", db.path, "--format", "json")
                first = [str(value) for row in json.loads(done.out)[:1] for value in row.values()]
                assert done.status == case["status"], (case, done.err)
                assert re.search(case.get("first", ""), " | ".join(first)), (case, first)
                assert re.search(case.get("says", ""), done.out + done.err), case
            else:
                near = partial(pytest.approx, rel=case.get("tolerance", 1e-9))
                rows = [tuple(near(v) if type(v) in (int, float) else v for v in row) for row in case["rows"]]
                assert db.query(case["sql"]).rows == rows, case


@pytest.mark.slow
def test_planted_regressions_are_caught_with_few_false_alarms(shared, tmp_path):
    false_alarms, unchanged = [], 0
    for name, truth in json.loads((shared / "captures" / "truth.json").read_text()).items():
        db = profdb.open(tmp_path / name)
        db.ingest(shared / "captures" / name / "*", events=False)
        runs = db.runs("run*").column("run")
        good, bad = runs[: runs.index(truth["first_bad"])], runs[runs.index(truth["first_bad"]) :]
        assert [(row["run"], row["cause"].split("/")[0]) for row in db.changes("run*")] == [
            (bad[0], truth["layer"])
        ]
        assert db.check("starved", good).rows[0][0] == "input"
        for base, new in zip(good, bad, strict=False):
            assert db.check(new, good).rows[0][0].startswith(truth["layer"])
            assert db.diff(base, new, by="layer", depth=1).rows[0][:2] == (truth["layer"], "slower")
        false_alarms += [(name, run) for run in good if not db.check(run, good).passed]
        unchanged += len(good)
    assert len(false_alarms) <= unchanged / 20, false_alarms


@pytest.mark.parametrize("model", ["flax", *slow("llama", "llama-ragged")])
def test_changes_to_real_models_are_explained_without_false_alarms(shared, tmp_path, model):
    tally = score(shared / "models" / model, tmp_path / "store")
    assert (tally["explained"], tally["alarms"]) == (tally["changes"], 0)


@pytest.mark.parametrize("folders", ["particle|qlora|nsys|kineto|block", *slow("sam|flux")])
def test_changes_on_gpus_get_their_verdict_and_their_causes(shared, tmp_path, folders):
    tally = gpu_pairs.score(shared, tmp_path / "store", lambda pair: re.search(folders, pair["base"]))
    for group in ("slowdowns", "speed-ups", "harmless", "pairs"):
        assert tally[group, "profdb"] == tally[group] > 0, group


def test_advice_and_budgets_say_what_a_capture_without_gpu_ops_lacks(shared, db):
    db.ingest(shared / "corpus" / "kineto" / "a100-cupti")
    assert "shows none of the GPU's kernels" in " ".join(db.advise("a100-cupti").notes)
    with pytest.raises(profdb.ProfdbError, match=r"cannot be judged.*none of the GPU"):
        db.check("a100-cupti", budgets={"mfu": "40%"})
