"""Recording under launchers, trainers, compilers and trackers, and in JAX and TensorFlow."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import profdb
from tests.builders import allocation_log, save
from tests.capture.conftest import PYTHON, SCRIPTS, Captured, other_python
from tests.conftest import command
from tests.slow import free_port

pytestmark = pytest.mark.slow
LAYERS = "select distinct layer from op_metrics where phase = 'backward' and flops > 0 order by 1"
RANKS = "select host, count(*) from host_steps group by host order by host"


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")


def causes(db, run, baseline):
    return {row["name"]: row["why"] for row in db.check(run, baseline)}


@pytest.mark.parametrize("wrapper", ["ddp", "fsdp"])
def test_all_ranks_of_torchrun_become_one_run(db, rows, wrapper):
    launcher = [PYTHON, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    done = command(
        db.path,
        "record",
        "--",
        *launcher,
        f"--master-port={free_port()}",
        SCRIPTS / "distributed.py",
        wrapper,
    )
    assert done.status == 0, done.err
    assert rows(RANKS) == [("rank 0", 5), ("rank 1", 5)]
    assert rows(LAYERS) == [("first/0",), ("second/0",)]


def test_all_ranks_take_the_same_windows(db):
    launcher = [PYTHON, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    script = [f"--master-port={free_port()}", SCRIPTS / "distributed.py", "ddp", "uneven"]
    done = command(db.path, "record", "--keep", "kept", "--", *launcher, *script)
    assert done.status == 0, done.err
    (later,) = Captured("kept").later
    for folder in (Path("kept"), later.folder):
        firsts = [json.loads(path.read_text())["first_step"] for path in folder.glob("*.window.json")]
        # Rank 0 evaluates in step 4, so both take the first window again.
        assert len(firsts) == 2 and firsts[0] == firsts[1] > 7
    assert later["reason"] == "slowdown"


def test_generation_records_unchanged(record, rows):
    record("hugging_face.py", 128, "generates")
    calls = "select calls from op_shapes where layer = 'lm_head' and op_type = 'aten::linear'"
    assert (rows("select steps from runs"), rows(calls)) == ([(5,)], [(5,)])


def test_the_hugging_face_trainer(record, db, rows):
    for width in (128, 512):
        record("hugging_face.py", width, run=str(width))
    assert any(name.startswith("model/layers.3/mlp") for name in causes(db, "512", "128"))
    assert {
        layer.split("/")[0] for (layer,) in rows("select layer from op_metrics where layer is not null")
    } == {*("model", "lm_head", "LlamaForCausalLM")}
    # Five steps of two batches, and the checkpoint repeats each.
    calls = "select phase, calls from op_shapes where layer = 'model/layers.0/mlp/up_proj' and op_type = 'aten::linear'"
    assert sorted(db.query(calls, runs="128").rows) == [("backward", 10), ("forward", 10)]


def test_lightning_with_the_ranks_that_it_starts(record, rows):
    record("lightning_module.py", 2)
    assert rows(RANKS) == [("rank 0", 5), ("rank 1", 5)]
    assert rows(LAYERS) == [("decoder",), ("encoder/0",)]


@pytest.mark.parametrize(
    ("words", "layers"),
    [(["whole", "inductor"], [("Sequential",)]), (["blocks", "aot_eager"], [("first",), ("second",)])],
)
def test_compiled_graphs_stay_whole_and_are_not_compiled_again(record, db, rows, words, layers):
    alone = subprocess.check_output([PYTHON, SCRIPTS / "compiled.py", *words], text=True)
    assert record("compiled.py", *words).out == alone
    assert rows(LAYERS) == layers and rows("from op_metrics where phase = 'compile'") == []


@pytest.mark.parametrize("words", [["compiled.py", "whole", "aot_eager"], ["flax_model.py", 256]])
def test_a_recompilation_is_seen(record, db, words):
    record(*words, run="steady")
    record(*words, "growing", run="growing")
    assert "compile" in db.advise("growing").column("kind") and "compilation" in causes(
        db, "growing", "steady"
    )


def test_flax_with_and_without_step_marks(record, db, rows):
    record("flax_model.py", 256, run="narrow")
    record("flax_model.py", 1024, "annotated", run="wide")
    assert rows("select steps from runs") == [(5,), (5,)]
    assert "Model/up" in causes(db, "wide", "narrow")


@pytest.mark.parametrize("style", ["jit", "prints", "nnx", "pmap", "ahead"])
def test_each_call_of_a_jax_step_counts_once(record, style):
    assert "ended after 7 steps" in record("jax_styles.py", style).err


@pytest.mark.parametrize("version", ["own", "oldest"])
@pytest.mark.parametrize(("work", "ends_at"), [("train", "update"), ("predict", "forward")])
def test_plain_jax_has_its_steps_and_lines(record, rows, version, work, ends_at):
    python = PYTHON if version == "own" else other_python(version)
    assert "failed" not in record("jax_plain.py", work, options=["--keep", "kept"], python=python).err
    captured = Captured("kept")
    assert (captured["step_ends_at"], captured.steps, len(captured.logged)) == (ends_at, [3, 4, 5, 6, 7], 9)
    assert rows("select steps from runs") == [(5,)] and rows("from problems") == []
    # The first runs only while JAX traces it, so only the metadata names it.
    assert "return jax.numpy.tanh(x @ weights)" in [line["text"] for line in captured["lines"]]
    assert "time.sleep(0.01)" in [line["text"] for _, line in captured.stamps() if line]


def test_keras_fit_and_a_loop_of_ones_own(record, db):
    record("keras_model.py")
    subprocess.run([PYTHON, SCRIPTS / "keras_model.py", "own"], check=True)
    for each in (db, profdb.open()):
        assert each.runs().column("steps") == [5]
        assert {"net/up", "net/down"} < set(each.report("layers", depth=2).column("layer"))


def test_trackers_give_tags_while_they_run(record, db, tmp_path):
    save(tmp_path / "conf.yaml", "model:\n  width: 512\nhf_token: abcdefghijk\n")
    record("tracked.py", SCRIPTS / "small.py", "model.width=768")
    (tags,) = db.runs().column("tags")
    assert (
        tags.items()
        > {"model.width": "768", "late": "5", "optimizer/beta": "0.9", "wandb.name": "sun"}.items()
    )
    assert tags["mlflow.url"].endswith(tags["mlflow.run"]) and "hf_token" not in tags


@pytest.mark.parametrize("mlflow_store", ["sqlite:///mlflow.db", "file:mlruns"])
def test_the_folders_that_trackers_write(db, tmp_path, monkeypatch, mlflow_store):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_store)
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    save(tmp_path / "conf.yaml", "model:\n  width: 512\nhf_token: abcdefghijk\n")
    subprocess.run([PYTHON, SCRIPTS / "tracked.py", "-", "model.width=768"], check=True)
    tags = {}
    for name, pattern in {"hydra": "outputs/*/*", "wandb": "wandb/offline*", "mlflow": "mlruns/0/*/"}.items():
        (folder,) = tmp_path.glob(pattern)
        save(folder / "artifacts" / "outputs.txt", allocation_log({"a": 1}))
        db.ingest(folder, run=name)
        (tags[name],) = db.runs(name).column("tags")
    assert tags["hydra"] == {"model.width": "768"}
    link = f"https://wandb.ai/team/demo/runs/{tags['wandb']['wandb.run']}"
    assert tags["wandb"].items() > {"model.width": "768", "late": "5", "wandb.url": link}.items()
    assert (
        tags["mlflow"].items()
        > {"optimizer/beta": "0.9", "mlflow.name": "owl", "mlflow.run": folder.name}.items()
    )
