"""Changed work is found, placed and explained on a machine whose speed varies by a third."""

import json
import random
from datetime import datetime, timedelta

import pytest

import profdb
from tests.builders import save
from tests.builders.transformer import Block, Transformer

PACES = (1, 1.3, 0.8, 1.1, 0.9, 1.2)
CHANGES = {
    "wider": (
        Transformer().changed(3, width=320),
        "Model_0/Block_3",
        "aten::mm [256,64]×[64,256] → [64,320]",
    ),
    "upcast": (Transformer().changed(1, dtype="double"), "Model_0/Block_1", "aten::gelu float32 → float64"),
    "adapter": (
        Transformer().changed(0, adapter=True),
        "Model_0/Block_0/Adapter_0/Linear_0",
        "new layer, with aten::mm",
    ),
    "twice": (Transformer().changed(2, recomputed=True), "Model_0/Block_2/Linear_0", "aten::mm calls 1 → 2"),
    "deeper": (Transformer([Block() for _ in range(7)]), "Model_0/Block_6", "new layer"),
    "python": (Transformer().changed(5, python_us=900), "Model_0/Block_5", "Python time"),
    "slower": (Transformer().changed(4, slowness=2), "Model_0/Block_4", "the same work, slower"),
    "all-wider": (
        Transformer([Block(width=320) for _ in range(6)]),
        "Model_0/Block_*/Linear_*",
        "in 6 layers",
    ),
    "longer": (Transformer(lengths=(40,) * 4), "sequence length", "sequence length 32 → 40"),
    "leak": (Transformer(leak_bytes=10**5), "peak memory", "grows 100.00 kB a step"),
    "recompile": (Transformer(compile_us=5000), "compilation", "more compilation"),
}
HARMLESS = {
    "same": Transformer(),
    "batch": Transformer(batch=12),
    "renamed": Transformer([Block(name="Layer") for _ in range(6)]),
    "annotated": Transformer([Block(annotated=True) for _ in range(6)]),
    "narrower": Transformer().changed(3, width=192),
    "shallower": Transformer([Block() for _ in range(5)]),
}


def store(db, folder, models):
    for day, (run, model) in enumerate(models.items()):
        save(folder / run / "w.pt.trace.json", model.trace(run, PACES[day % len(PACES)]))
        db.ingest(folder / run, date=datetime(2026, 1, 1) + timedelta(days=day), events=False)
    return db


def usual(count=6, prefix="base", model=Transformer):
    return {f"{prefix}-{number}": model() for number in range(count)}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    changed = {run: model for run, (model, *_) in CHANGES.items()}
    return store(profdb.open(folder / "store"), folder, usual() | changed | HARMLESS)


@pytest.mark.parametrize("run", CHANGES)
def test_a_change_is_placed_and_explained(history, run):
    first = next(iter(history.check(run, "base-*")))
    assert first["name"] == CHANGES[run][1]
    assert CHANGES[run][2] in first["why"]


@pytest.mark.parametrize("run", HARMLESS)
def test_equal_or_less_work_passes(history, run):
    assert history.check(run, "base-*").passed


def test_one_baseline_run_is_enough_and_the_price_is_at_its_speed(history):
    first = next(iter(history.check("twice", "base-0")))
    assert (first["name"], first["net_ps"]) == ("Model_0/Block_2/Linear_0", pytest.approx(1049e6, rel=0.15))


def test_one_cpu_run_confirms_changed_work_and_no_change_of_speed(db, tmp_path):
    both = Transformer().changed(1, width=384).changed(4, slowness=3)
    causes = list(store(db, tmp_path, usual(1) | {"both": both}).check("both", "base-*").causes)
    assert [(row["name"], row["is_confirmed"]) for row in causes[:2]] == [
        ("Model_0/Block_1", True),
        ("Model_0/Block_4", False),
    ]
    assert db.diff("base-0", "both", by="layer", depth=2).column("name")[:2] == [
        "Model_0/Block_1",
        "Model_0/Block_4",
    ]


def test_a_group_has_no_drift_against_itself(history):
    diff = history.diff("base-*", "base-*", group=True)
    assert (diff.drift, diff.verdict, diff.causes.rows) == (1, "same", [])


def test_a_sleep_is_not_billed_to_a_new_op_beside_it(db, tmp_path):
    store(db, tmp_path, usual(1) | {"new": Transformer().changed(2, adapter=True, python_us=500_000)})
    assert [(row["kind"], row["net_ps"]) for row in db.check("new", "base-0")] == [
        ("python", pytest.approx(500e9, rel=0.01)),
        ("layers", pytest.approx(393e6, rel=0.2)),
    ]


def test_the_parts_of_a_diff_add_up(history):
    steps = dict(history.query("select run, step_time_ps from runs").rows)
    for run in ("wider", "batch", "recompile", "narrower"):
        parts = [row["delta_ps"] for row in history.diff("base-0", run).parts]
        assert sum(parts) == steps[run] - steps["base-0"]


def test_a_diff_by_shape_and_between_groups(history):
    verdicts = {row["name"]: row["verdict"] for row in history.diff("base-0", "wider", by="shape")}
    assert verdicts["aten::mm [256,64]×[64,320] float32"] == "added"
    first = next(iter(history.diff("base-*", "adapter", by="layer", group=True)))
    assert (first["name"], first["verdict"]) == ("Model_0/Block_0/Adapter_0/Linear_0", "added")
    assert {row["verdict"] for row in history.diff("base-0", "base-0")} == {"same"}


def test_a_layer_has_one_number_and_may_be_written_with_dots(history):
    own = history.trend("base-0", layer="Model_0/Block_2/Linear_1").rows
    assert own == history.trend("base-0", layer="Model_0.Block_2.Linear_1").rows
    with pytest.raises(profdb.ProfdbError, match="No layer named"):
        history.trend("base-0", layer="Model_0/Block_2/Linear_5")


def test_the_markdown_is_a_comment_for_a_pull_request(history, cli):
    done = cli("--store", history.path, "check", "wider", "-b", "base-*", "--format", "markdown")
    assert done.status == 1
    assert "slower than" in done.out.splitlines()[0]
    assert all(text in done.out for text in ("320", "profdb diff base-5 wider --by shape"))


def test_ragged_batches_are_free(db, tmp_path):
    chance = random.Random(0)

    def ragged(batch=8):
        return Transformer(batch=batch, lengths=tuple(chance.randrange(20, 45) for _ in range(4)))

    store(db, tmp_path, usual(model=ragged) | {"same": ragged(), "wider": ragged().changed(3, width=320)})
    store(db, tmp_path, {"larger": ragged(batch=12)})
    assert db.check("same", "base-*").passed
    assert db.check("larger", "base-*").verdict == "same"
    assert db.check("larger", "base-*").causes.column("why")[0].startswith("batch size 8 → 12")
    assert "[*,64]×[64,256] → [64,320]" in next(iter(db.check("wider", "base-*")))["why"]


def test_without_shapes_calls_count_and_the_option_is_named(db, tmp_path, cli):
    models = usual(2, model=lambda: Transformer(has_shapes=False))
    store(db, tmp_path, models | {"twice": Transformer(has_shapes=False).changed(2, recomputed=True)})
    done = cli("check", "twice", "-b", "base-*")
    assert (done.status, "calls 1 → 2" in done.out, "record_shapes=True" in done.out) == (1, True, True)


def test_an_accepted_change_starts_the_baseline_and_shows_in_the_history(db, tmp_path, cli):
    store(db, tmp_path, usual(4, "a") | usual(3, "b", lambda: Transformer().changed(3, width=320)))
    assert not db.check("b-1", "a-*").passed
    assert cli("accept", "b-0", "--why", "more capacity").status == 0
    assert [db.check(run, "*", last=9).passed for run in ("b-0", "b-1")] == [True, True]
    (shift,) = json.loads(cli("changes", "--format", "json").out)
    assert (shift["run"], shift["cause"], shift["accepted"]) == ("b-0", "Model_0/Block_3", "more capacity")
    assert "→ [64,320]" in shift["why"]


def test_a_block_that_is_inserted_anywhere_is_the_only_cause(db, tmp_path):
    widths = (128, 160, 192, 224, 256)

    def model(extra_at=None):
        blocks = [Block(width=width) for width in widths]
        return Transformer(
            blocks if extra_at is None else [*blocks[:extra_at], Block(width=96), *blocks[extra_at:]]
        )

    store(db, tmp_path, {"base": model()} | {f"at-{at}": model(at) for at in (0, 2, 5)})
    for at in (0, 2, 5):
        assert [row["name"] for row in db.check(f"at-{at}", "base")] == [f"Model_0/Block_{at}"]
