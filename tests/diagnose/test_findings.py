"""Each kind of finding, on a simulated GPU: it comes first, its saving is right, and mending removes it."""

import json
import re

import pytest

import profdb
from profdb.model.schema import TABLES
from profdb.query.sql_files import sql_files, sql_texts
from tests.builders import SAMPLES, US, kineto, save
from tests.builders.gpu_program import training
from tests.builders.recording import in_one_line
from tests.builders.snapshot import MIB, Allocator, frames

SQUARE = [[8192, 4096], [4096, 8192]]
# What that product takes at an A100's 16-bit peak.
PEAK_US = 1762


def work(gpu):
    gpu.run("aten::relu", 4000)


def slow_loader(gpu, is_faulty):
    gpu.annotated("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 9000 if is_faulty else 10)
    work(gpu)


def item_in_the_loss(gpu, is_faulty):
    work(gpu)
    with gpu.inside("loss"):
        gpu.item() if is_faulty else gpu.python(1)
    gpu.python(800)


def small_kernels(gpu, is_faulty):
    for _ in range(200 if is_faulty else 1):
        gpu.run("aten::add", 2 if is_faulty else 400)


def emptied_cache(gpu, is_faulty):
    with gpu.inside("aten::empty", "cpu_op"):
        gpu.python(1)
        gpu.call("cudaMalloc", 7000 if is_faulty else 1)
    work(gpu)


def recompiling(gpu, is_faulty):
    gpu.annotated("entire_frame_compile", 50_000) if is_faulty else gpu.python(1)
    work(gpu)


def logging(gpu, is_faulty):
    gpu.annotated("write_logs", 9000 if is_faulty else 10)
    work(gpu)


def collective(gpu, is_faulty):
    with gpu.inside("backward"):
        work(gpu)
    gpu.run("nccl:all_reduce", 3000 if is_faulty else 1, "ncclKernel_AllReduce")


def copying(memory):
    def body(gpu, is_faulty):
        work(gpu)
        if is_faulty:
            gpu.run("aten::copy_", 2000, f"Memcpy HtoD ({memory} -> Device)", category="gpu_memcpy")

    return body


def full_precision(gpu, is_faulty):
    if is_faulty:
        return gpu.run("aten::mm", 30_000, "ampere_sgemm_128x64_tn", SQUARE, "float")
    return gpu.run("aten::mm", PEAK_US, "ampere_bf16_s16816gemm", SQUARE)


def odd_vocabulary(gpu, is_faulty):
    shapes = [SQUARE[0], [4096, 8191]] if is_faulty else SQUARE
    gpu.run("aten::mm", 9000 if is_faulty else PEAK_US, "gemm", shapes)


def plain_attention(gpu, is_faulty):
    queries, scores = [64, 2048, 64], [64, 2048, 2048]
    if not is_faulty:
        return gpu.run("aten::_flash_attention_forward", 450, "flash_fwd_kernel")
    gpu.run("aten::bmm", 300, "gemm", [queries, [64, 64, 2048]])
    gpu.run("aten::_softmax", 5000, "softmax", [scores])
    return gpu.run("aten::bmm", 900, "gemm", [scores, queries])


def unfused_update(gpu, is_faulty):
    work(gpu)
    with gpu.inside("Optimizer.step#AdamW.step"):
        for op in ("mul_", "lerp_", "sqrt", "addcdiv_") if is_faulty else ("_fused_adamw_",):
            gpu.run(f"aten::{op}", 600)


# By kind: a step with and without the fault, the finding's name, and something that it says.
FAULTS = {
    "input": (slow_loader, "DataLoader", "num_workers"),
    "sync": (item_in_the_loss, "aten::item", "in loss"),
    "launch": (small_kernels, "small kernels", "200 kernels of 2.00 µs"),
    "allocation": (emptied_cache, "cudaMalloc", "aten::empty (cudaMalloc)"),
    "compile": (recompiling, "entire_frame_compile", "TORCH_LOGS=recompiles"),
    "stall": (logging, "write_logs", "in 5 of 5 steps"),
    "communication": (collective, "all_reduce", "accumulating"),
    "pageable-copy": (copying("Pageable"), "Memcpy HtoD (Pageable -> Device)", "pin_memory"),
    "copy": (copying("Pinned"), "Memcpy HtoD (Pinned -> Device)", "stream of its own"),
    "precision": (full_precision, "aten::mm", "set_float32_matmul_precision"),
    "alignment": (odd_vocabulary, "aten::mm [8192,4096] [4096,8191]", "Pad the size 8191"),
    "attention": (plain_attention, "attention", "2048 × 2048"),
    "optimizer": (unfused_update, "AdamW.step", "fused=True"),
}


def leaking(address_of):
    events = []
    for number in range(5):
        at = 100 * number + 1
        events += [
            kineto.step(number, at, 100),
            kineto.annotation("head", at, 100),
            kineto.span("aten::mm", at, 100),
        ]
        events.append(kineto.memory(at + 5, 10**6, address_of(number), (number + 1) * 10**6))
    return kineto.trace(events)


def crashed():
    allocator = Allocator()
    allocator.alloc(40 * MIB, 7)
    allocator.record("oom", size=8 * MIB, device_free=MIB, frames=frames(9))
    return allocator.dump()


def hidden_by_the_loader(gpu):
    gpu.annotated("load_batch", 40_000)
    full_precision(gpu, True)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("findings")
    traces = {
        name: training(lambda gpu, body=body, is_faulty=is_faulty: body(gpu, is_faulty))
        for kind, (body, _, _) in FAULTS.items()
        for name, is_faulty in ((kind, True), (f"{kind}-mended", False))
    }
    traces |= {"leak": leaking(lambda step: step + 1), "unseen-frees": leaking(lambda step: 1)}
    for name, content in (traces | {"hidden": training(hidden_by_the_loader)}).items():
        save(folder / "runs" / name / "w.pt.trace.json", content)
    save(folder / "runs" / "crash" / "snapshot.pickle", crashed())
    db = profdb.open(folder / "store")
    db.ingest([folder / "runs" / "*", SAMPLES / "synthetic-gpus"], jobs=1, events=False)
    return db


@pytest.fixture(scope="module")
def found(runs):
    rows = list(runs.query("from findings order by rank"))
    return lambda run: [row for row in rows if row["run"] == run]


def test_every_kind_is_tested():
    in_tests_of_their_own = {
        "slowdown",
        "graph-break",
        "periodic-stall",
        "straggler",
        "memory-growth",
        "out-of-memory",
        "sampling",
        "fusion",
        "bubble",
    }
    assert set(sql_files("sql/findings")) == {*FAULTS, *in_tests_of_their_own}


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_comes_first_with_what_mending_it_saves(runs, found, kind):
    _, name, says = FAULTS[kind]
    first = found(kind)[0]
    assert (first["kind"], first["name"]) == (kind, name)
    assert says in first["evidence"] + first["advice"]
    before_ps, after_ps = (runs.runs(run).column("step_time_ps")[0] for run in (kind, f"{kind}-mended"))
    assert first["saving_ps"] == pytest.approx(before_ps - after_ps, rel=0.2)
    assert found(f"{kind}-mended") == []


@pytest.mark.parametrize("run", ["input", "sync", "leak", "crash", "synthetic-gpus"])
def test_a_run_alone_has_the_findings_that_it_has_among_others(runs, found, run):
    """Alone, the kinds that need a table which it lacks are left out of the query."""

    def told(rows):
        return [(row["kind"], row["name"], row["saving_ps"], row["evidence"]) for row in rows]

    assert told(runs.query("from findings order by rank", runs=run)) == told(found(run)) != []


def test_a_kind_needs_a_table_that_is_stored():
    needed = re.findall(r"-- needs:(.*)", "".join(sql_texts("sql/findings").values()))
    assert needed and {name.strip() for name in needed} <= TABLES.keys()


def test_a_straggler_is_named_with_what_it_does(found):
    [late] = [row for row in found("synthetic-gpus") if row["kind"] == "straggler"]
    assert (late["name"], late["saving_ps"]) == ("rank 2", 1500 * US)
    assert late["evidence"].endswith("It spends 1.50 ms more than they do computing.")


def test_work_that_a_slow_host_hides_is_listed_last_and_saves_nothing_yet(found):
    assert [(row["kind"], row["saving_ps"] is None) for row in found("hidden")] == [
        ("input", False),
        ("precision", True),
    ]


def test_memory_that_grows_is_blamed_on_its_op_unless_frees_are_missing(found):
    [leak] = found("leak")
    assert leak["kind"] == "memory-growth" and "1.00 MB a step" in leak["evidence"]
    assert "aten::mm in head is never freed" in leak["evidence"]
    assert found("unseen-frees") == []


def test_a_snapshot_alone_gets_advice_on_its_failure(runs):
    [failure] = runs.advise("crash")
    assert failure["evidence"] == (
        "A request for 8.39 MB failed in model.py:9, with 41.94 MB in use. The activations held 41.94 MB."
    )
    assert "smaller batch" in failure["advice"]


def test_the_command_prints_whole_advice_and_says_when_there_is_none(runs, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    said = " ".join(cli("advise", "input", "--store", runs.path).out.split())
    assert "give the DataLoader num_workers=4 or more." in said and "takes 9.01 ms on the GPU" in said
    healthy = cli("advise", "input-mended", "--store", runs.path)
    assert healthy.status == 0 and "No findings" in healthy.out
    assert json.loads(cli("advise", "input-mended", "--store", runs.path, "--format", "json").out) == []


def test_idle_time_without_a_finding_is_not_called_healthy(tmp_path):
    events = [kineto.step(1, 0, 10_000), kineto.span("aten::mm", 10, 900)]
    events.append(kineto.annotation("backward", 1000, 8900))
    db = profdb.open(tmp_path / "store")
    db.ingest(save(tmp_path / "my run" / "w.json", kineto.trace(events)))
    [run] = db.runs().column("run")
    assert "much of the time is idle" in str(db.advise(run))


def test_the_summary_ends_with_the_top_findings(runs, cli):
    last = cli("report", "summary", "--run", "hidden", "--store", runs.path).out.splitlines()[-1]
    assert last.strip() == "└ input: load_batch (up to 10.00 ms); precision: aten::mm"


def test_in_a_recording_every_finding_names_its_line(db, rows, tmp_path):
    for kind, (body, _, _) in FAULTS.items():
        for name, content in in_one_line(training(lambda gpu, body=body: body(gpu, True))).items():
            save(tmp_path / "runs" / kind / name, content)
    db.ingest(tmp_path / "runs" / "*", jobs=1, events=False)
    lines = dict(rows("select kind, line_text from findings where kind = run"))
    assert lines == dict.fromkeys(FAULTS, "y = x @ weights")
