import os
import random
from datetime import datetime

import pytest

import profdb
from tests.builders import SAMPLES, US, allocation_log, kineto, save

LOG, BIGGER = allocation_log({"a/x": 100}), allocation_log({"a/x": 100, "b/y": 50})
TOTAL = "select sum(requested_bytes) from allocations"


def test_an_unchanged_run_is_skipped_and_a_changed_one_replaced(load, rows):
    assert load(LOG, "outputs.txt", tags={"lr": 0.1}).status == "stored"
    assert load(LOG, "outputs.txt").status == "unchanged"
    assert load(BIGGER, "outputs.txt").status == "replaced"
    assert rows(f"select tags, ({TOTAL}) from runs") == [({"lr": "0.1"}, 150)]


def test_a_taken_name_needs_replace(load, db, rows, tmp_path):
    load(LOG, "outputs.txt")
    other = save(tmp_path / "elsewhere" / "run" / "outputs.txt", BIGGER).parent
    with pytest.raises(profdb.IngestError, match="name is taken"):
        db.ingest(other)
    assert rows(TOTAL) == [(100,)]
    db.ingest(other, replace=True)
    assert rows(TOTAL) == [(150,)]


@pytest.mark.parametrize("harm", [os.remove, lambda path: path.write_text("SrcNode a 1\nOutput x y z\n")])
def test_a_source_that_is_gone_or_damaged_does_not_replace_its_rows(load, db, rows, tmp_path, harm):
    load({"gpu_0_outputs.txt": LOG, "gpu_1_outputs.txt": BIGGER})
    harm(tmp_path / "runs" / "run" / "gpu_1_outputs.txt")
    with pytest.raises(profdb.IngestError, match=r"gpu_1_outputs\.txt is now"):
        db.ingest(tmp_path / "runs" / "run")
    assert rows(TOTAL) == [(250,)]


def test_bad_runs_and_files_do_not_stop_the_good(cli, rows, tmp_path):
    save(tmp_path / "in" / "mixed" / "outputs.txt", LOG)
    save(tmp_path / "in" / "mixed" / "host.xplane.pb", b"\x0a\xff")
    save(tmp_path / "in" / "notes" / "todo.txt", "buy milk")
    done = cli("ingest", tmp_path / "in" / "*", tmp_path / "absent")
    assert (done.status, done.out.partition(" (")[0]) == (2, "mixed: stored")
    assert all(word in done.err for word in ("host.xplane.pb", "todo.txt", "absent"))
    assert rows("select run, path, severity from problems") == [("mixed", "host.xplane.pb", "error")]


def test_any_run_name_works(db, rows, tmp_path):
    names = ["001", "1", "lr=0.1", "a/b", "..", "é ü", "it's", "[1]*", "%41", "NULL", "x" * 400, "a\nb"]
    log = save(tmp_path / "outputs.txt", LOG)
    for name in names:
        db.ingest(log, run=name)
    assert rows("select run from allocations order by 1") == [(name,) for name in sorted(names)]
    assert [db.query(TOTAL, runs=name).rows for name in names] == [[(100,)]] * len(names)


def test_tags_come_from_configs_and_users(load, db, rows):
    config = '{"lr": 0.1, "optimizer": {"name": "adam"}, "layers": [1, 2]}'
    load({"outputs.txt": LOG, "config.json": config, "hparams.yaml": "amp: true\n"}, tags={"lr": "high"})
    db.tag("r*", {"team": "a"}, unset=["amp"], date="2020-01-02T03:04+01:00")
    assert rows("select tags, started_at from runs") == [
        ({"lr": "high", "optimizer.name": "adam", "team": "a"}, datetime(2020, 1, 2, 2, 4))
    ]


def test_the_date_is_the_profiles_clock_else_the_files(load, db, rows, tmp_path):
    load(kineto.trace([kineto.span("op", 5_000_000, 1)], baseTimeNanoseconds=1_700_000_000 * 10**9), run="a")
    os.utime(save(tmp_path / "b", LOG), (1_600_000_000, 1_600_000_000))
    db.ingest(tmp_path / "b")
    assert rows("select epoch(started_at) from runs order by run") == [(1_700_000_005,), (1_600_000_000,)]


def test_runs_without_events_still_compare(load, db, rows):
    layers = {"a": 100, "b": 100, "c": 100}
    load(kineto.training(layers), run="old", events=False)
    load(kineto.training(layers | {"b": 200}), run="new")
    db.remove("new", events_only=True)
    assert rows("select count(*) from events") == [(0,)]
    assert db.diff("old", "new", by="layer").rows[0][:2] == ("b", "slower")


def test_the_input_pattern_is_an_option(load, rows):
    events = [kineto.step(1, 10, 100), kineto.annotation("feed", 10, 30), kineto.span("aten::mm", 50, 9)]
    load(kineto.trace(events), input_pattern="^feed$")
    assert rows("select input_wait_ps from steps") == [(30 * US,)]


def test_workers_give_the_rows_of_one_process(db, samples):
    db.ingest(SAMPLES / "*", jobs=2)
    for view in ("op_metrics", "events", "steps"):
        sql = f"from {view} where run not like 'night%' order by all"
        assert db.query(sql).rows == samples.query(sql).rows


@pytest.mark.parametrize("seed", range(8))
def test_nesting_matches_a_plain_search(load, rows, seed):
    chance, spans = random.Random(seed), []

    def fill(start, end, parent, depth):
        edges = sorted(chance.sample(range(start, end + 1), min(chance.choice([2, 4, 8]), end - start + 1)))
        for first, last in zip(edges[::2], edges[1::2], strict=False):
            if last - first < end - start:
                spans.append((f"op{len(spans)}", first, last - first, parent, depth))
                fill(first, last, spans[-1][0], depth + 1)

    fill(1, 3000, None, 0)
    load(kineto.trace([kineto.span(*each[:3]) for each in chance.sample(spans, len(spans))]))
    found = rows("select e.name, p.name, e.depth from events e left join events p on p.id = e.parent_id")
    assert sorted(found) == sorted((name, parent, depth) for name, _, _, parent, depth in spans)
    assert rows("select sum(self_time_ps) from op_metrics") == [(sum(s[2] for s in spans if not s[4]) * US,)]


@pytest.mark.parametrize(
    ("scope", "place"),
    [
        ("jit(f)/transpose(jvp(block_1))/mlp/dot_general", ("block_1/mlp", "backward")),
        ("jit(f)/jit(main)/while/body/jvp(enc)/checkpoint/attn/exp", ("enc/attn", "forward")),
        ("train/gradients/enc/layer_0/ffn/MatMul_grad/MatMul", ("enc/layer_0/ffn", "backward")),
        ("gradient_tape/model/dense/MatMul/MatMul_1", ("model/dense", "backward")),
        ("Adam/update_net/fc/kernel/ApplyAdam", ("net/fc", "optimizer")),
        ("net/body/while/body/_1/cell/MatMul", ("net/body/cell", "forward")),
        ("IteratorGetNext", (None, "input")),
    ],
)
def test_scopes_give_layers_and_phases(load, rows, scope, place):
    load(allocation_log({scope: 8}), "outputs.txt")
    assert rows("select layer, phase from allocations") == [place]
