"""Nsight Systems exports. `data_samples/scripts/synthetic_gpu_tools.py` describes the sample's capture."""

import gzip
import json
import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

import profdb
from profdb.io import paging, sqlite
from profdb.query.reports import canned_reports
from tests.benchmarks.nsight import write_export
from tests.builders import OTHER_TOOLS, US, save

SAMPLE = OTHER_TOOLS / "synthetic-nsight" / "report.sqlite"
KERNEL, RUNTIME, MEMCPY = (f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("KERNEL", "RUNTIME", "MEMCPY"))
DEVICE_TIME = "select sum(self_time_ps) // 1000000 from op_metrics where side = 'device'"
# Three steps of 700 µs on each of two GPUs, and a copy of 30 on each.
ALL_US = 4260


@pytest.fixture
def export(tmp_path):
    """The sample's bytes after these statements."""

    def export(*statements, sample=SAMPLE):
        with closing(sqlite3.connect(shutil.copy(sample, tmp_path / "changed"))) as connection:
            connection.executescript(";".join(statements))
        return (tmp_path / "changed").read_bytes()

    return export


def test_ranges_give_steps_layers_phases_and_shapes(load, rows):
    load(SAMPLE.read_bytes(), "report.sqlite")
    assert rows("select framework, device_type, steps, step_time_ps from runs") == [
        ("pytorch", "NVIDIA A100-SXM4-80GB", 3, 1000 * US)
    ]
    assert rows("select distinct step from steps order by 1") == [(5,), (6,), (7,)]
    by_place = """select layer, phase, sum(self_time_ps) // 1000000, sum(flops) from op_metrics
        where side = 'device' and host = 'process 41' group by all order by 3, 4"""
    assert rows(by_place) == [
        *((None, None, 30, None), (None, "optimizer", 150, None), ("encoder", "forward", 600, 3e8)),
        *((None, "backward", 600, None), ("encoder", "backward", 750, None)),
    ]


def test_each_process_has_its_own_launches_and_the_collectives_match(load, rows):
    load(SAMPLE.read_bytes(), "report.sqlite")
    delays = (
        "select device, delay_ps // 1000000 from launches where kernel like 'nccl%' group by all order by 1"
    )
    assert rows(delays) == [("GPU:0", 345), ("GPU:1", 445)]
    waits = (
        "select device, sum(wait_ps) // 1000000, min(last_device) from collective_waits group by 1 order by 1"
    )
    assert rows(waits) == [("GPU:0", 300, "GPU:1"), ("GPU:1", 0, "GPU:1")]


@pytest.mark.slow
def test_reports_advice_and_diff_work(load, db, export):
    load(SAMPLE.read_bytes(), "report.sqlite", "base")
    load(
        export(f"update {KERNEL} set end = end + 100000 where correlationId % 10 = 4"), "report.sqlite", "new"
    )
    # Nsight records no allocations, and no types from which bytes would follow.
    lacking = {"allocations", "allocator-waste", "memory-parts", "memory-peak", "oom", "roofline"}
    empty = {report.name for report in canned_reports() if not len(db.report(report.name, "base"))}
    assert empty <= lacking | {"throughput", "serving", "lines", "windows"}
    assert {"input", "straggler", "communication"} <= set(db.advise("base").column("kind"))
    assert db.diff("base", "new", by="phase").rows[0][:2] == ("optimizer", "slower")


@pytest.mark.parametrize(
    ("statements", "time_us"),
    [
        (
            [
                "drop table NVTX_EVENTS",
                "drop table TARGET_INFO_GPU",
                "drop table TARGET_INFO_SESSION_START_TIME",
            ],
            ALL_US,
        ),
        ([f"drop table {RUNTIME}", f"drop table {MEMCPY}"], ALL_US - 60),
        ([f"drop table {KERNEL}"], 60),
        ([f"alter table {MEMCPY} drop column srcKind", "alter table NVTX_EVENTS drop column textId"], ALL_US),
        (
            [f"alter table {KERNEL} drop column demangledName", f"update {KERNEL} set correlationId = null"],
            ALL_US,
        ),
        (
            ["update NVTX_EVENTS set end = null where text = 'step 7'", "delete from StringIds where id = 1"],
            ALL_US,
        ),
        (
            [
                f"create table CUPTI_ACTIVITY_KIND_GRAPH_TRACE as select start + 10000000 as start, "
                f"end + 10000000 as end, deviceId, globalPid, 3 as graphId from {MEMCPY}"
            ],
            ALL_US + 60,
        ),
    ],
)
def test_other_versions_and_options_lack_or_add_tables_and_columns(load, rows, export, statements, time_us):
    load(export(*statements), "report.sqlite")
    assert rows(DEVICE_TIME) == [(time_us,)]


def test_an_export_from_before_2021_names_its_gpu_in_another_table(load, rows, export):
    old = "create table TARGET_INFO_CUDA_GPU as select id as deviceId, name from TARGET_INFO_GPU"
    load(export(old, "drop table TARGET_INFO_GPU"), "report.sqlite")
    assert rows("select distinct device_type from devices") == [("NVIDIA A100-SXM4-80GB",)]


@pytest.mark.parametrize("depth", [0, 2], ids=["alone", "in nested groups"])
def test_nccl_states_sizes_groups_and_ranks_in_its_ranges(load, rows, export, depth):
    def described(name, start_us, pid, facts, length_ns=20_000):
        return (
            "insert into NVTX_EVENTS (start, end, eventType, globalTid, text, jsonText) values "
            f"({start_us * 1000}, {start_us * 1000 + length_ns}, 59, {1 << 48 | pid << 24 | 2}, "
            f"'{name}', '{json.dumps(facts)}')"
        )

    statements = ["alter table NVTX_EVENTS add column jsonText"]
    for rank, pid in enumerate((41, 42)):
        group = {"NCCL communicator ID": 255}
        statements.append(described("ncclCommInitRank", 100, pid, group | {"No. of ranks": 2, "Rank": rank}))
        if not depth:
            statements.append(described("ncclAllReduce", 1245, pid, group | {"Message size [bytes]": 10**6}))
            continue
        calls = ["ncclGroupStart", "ncclAllReduce"] * depth + ["ncclGroupEnd"] * (depth - 1)
        half = group | {"Message size [bytes]": 10**6 // depth}
        statements += [described(name, 1235 + at, pid, half, 500) for at, name in enumerate(calls)]
        statements.append(described("ncclGroupEnd", 1245, pid, {}))
    load(export(*statements), "report.sqlite")
    assert rows(
        "select host, group_size, size_bytes, bus_bytes_per_s from collective_waits where step = 5 order by 1"
    ) == [
        ("rank 0", 2, 10**6, 1e10),
        ("rank 1", 2, 10**6, 1e10),
    ]


def test_nothing_in_the_schema_is_run_and_the_file_is_left_alone(db, rows, export, tmp_path):
    endless = "with recursive forever (n) as (select 1 union all select n from forever) select n as start from forever"
    content = export(
        "drop table NVTX_EVENTS", f"create view NVTX_EVENTS as {endless}", "pragma journal_mode = wal"
    )
    path = save(tmp_path / "odd?mode=rw#" / "report.sqlite", content)
    db.ingest(path, run="run")
    assert rows(DEVICE_TIME) == [(ALL_US,)]
    assert (os.listdir(path.parent), path.read_bytes()) == (["report.sqlite"], content)  # noqa: PTH208


def test_every_row_counts_once_whatever_its_id_and_the_type_of_its_numbers(load, rows, export, monkeypatch):
    load(SAMPLE.read_bytes(), "report.sqlite", "plain")
    monkeypatch.setattr(sqlite, "_BATCH_ROWS", 5)
    scattered = f"update {KERNEL} set rowid = (rowid - 9) * (1 << 50)"
    as_reals = (
        f"alter table {RUNTIME} rename column start to whole",
        f"alter table {RUNTIME} add column start real",
        f"update {RUNTIME} set start = whole",
    )
    load(export(scattered, *as_reals), "report.sqlite", "odd")
    events = "select * exclude (run) from events where run = $run order by id"
    assert rows(events, run="odd") == rows(events, run="plain") != []


def test_a_damaged_row_id_hides_no_rows(load, export, monkeypatch):
    monkeypatch.setattr(sqlite, "_BATCH_ROWS", 5)
    content, third_id = export(f"update {KERNEL} set rowid = rowid + (1 << 40)"), b"\xa0\x80\x80\x80\x80\x03"
    with pytest.raises(profdb.IngestError, match="out of order"):
        load(content.replace(third_id, b"\xa1" + third_id[1:]), "report.sqlite")


def test_a_packed_export_is_read_and_its_report_and_summaries_count_once(load, rows):
    summary = next(OTHER_TOOLS.glob("*stats-csv/*")).read_bytes()
    load(
        {
            "report.sqlite.gz": gzip.compress(SAMPLE.read_bytes()),
            "report.nsys-rep": b"NVIDIA",
            "report_sum.csv": summary,
        }
    )
    assert rows(DEVICE_TIME) == [(ALL_US,)]
    assert rows("select code from problems where severity = 'error'") == []


def test_bad_files_get_a_cause_and_the_other_runs_go_on(cli, db, export, tmp_path):
    bad = {
        "nsys export --type sqlite": ("report.nsys-rep", b"NVIDIA Tegra Profiler Report"),
        "damaged or cut SQLite": ("report.sqlite", SAMPLE.read_bytes()[:5000]),
        "is no number": ("report.sqlite", export(f"update {KERNEL} set start = 'soon'")),
        "an id that is no number": ("report.sqlite", export(f"update {KERNEL} set streamId = '7,7'")),
        "lacks deviceId": ("report.sqlite", export(f"alter table {KERNEL} drop column deviceId")),
        "from nvprof": ("timeline.nvvp", export("alter table StringIds rename to StringTable")),
        "53 days": ("report.sqlite", export(f"update {KERNEL} set end = 1 << 62")),
    }
    for number, (name, content) in enumerate(bad.values()):
        save(tmp_path / "runs" / str(number) / name, content)
    done = cli("ingest", tmp_path / "runs" / "*", SAMPLE.parent)
    assert [cause for cause in bad if cause not in " ".join(done.err.split())] == []
    assert (done.status, db.runs().column("run")) == (2, ["synthetic-nsight"])


@pytest.mark.parametrize("sample", [SAMPLE, next(OTHER_TOOLS.glob("*rocpd/*"))], ids=["nsight", "rocpd"])
def test_cells_of_any_type_give_a_result_or_a_cause(db, export, tmp_path, sample):
    """Mutated bytes mostly break a database as a whole, so this changes its cells."""
    chance, values = (
        random.Random(os.environ.get("FUZZ_SEED", "0")),
        ("null", "-1", "0", "1 << 62", "1.5", "'x'", "x'ff'"),
    )
    listing = "select m.name, c.name from sqlite_master as m, pragma_table_info(m.name) as c where not c.pk"
    with closing(sqlite3.connect(f"{sample.as_uri()}?immutable=1", uri=True)) as connection:
        columns = connection.execute(listing).fetchall()
    for number in range(2 * int(os.environ.get("FUZZ_ROUNDS", 12))):
        table, column = chance.choice(columns)
        change = f'update {table} set "{column}" = {chance.choice(values)} where rowid % {chance.choice((1, 3))} = 0'
        save(tmp_path / "runs" / str(number) / sample.name, export(change, sample=sample))
    try:
        outcomes = db.ingest(tmp_path / "runs" / "*", jobs=1)
    except profdb.IngestError as error:
        outcomes = error.outcomes
    assert all(outcome.messages for outcome in outcomes if outcome.status != "stored")
    assert len(db.report("summary")) == sum(outcome.status == "stored" for outcome in outcomes)


@pytest.mark.parametrize("change", ["drop table NVTX_EVENTS", "select 1"], ids=["no steps", "steps"])
@pytest.mark.slow
def test_a_capture_that_waits_on_disk_has_the_totals_of_one_in_memory(
    load, rows, export, tmp_path, monkeypatch, change
):
    content = export(change, sample=write_export(tmp_path / "long.sqlite", 30_000, with_launches=True))
    load(content, "report.sqlite", "whole")
    monkeypatch.setattr(paging, "LONG", 10_000)
    load(content, "report.sqlite", "parts")
    for totals in (
        "select sum(occurrences), sum(self_time_ps) from op_metrics where side = 'device' group by run",
        "select count(*), sum(duration_ps) from idle_gaps group by run",
        "select count(*), sum(delay_ps) from launches group by run",
        "select coalesce(steps, 0), coalesce(step_time_ps, 0) from runs",
        "select duration_ps, compute_ps from step_means",
        "select saving_ps, saving_share from findings where kind = 'launch'",
    ):
        whole, parts = rows(totals)
        assert parts == whole, totals
