import csv
import gzip
import json
import random
from collections import defaultdict
from decimal import Decimal

import pyarrow.parquet
import pytest

import profdb
from tests.builders import kineto
from tests.builders.xspace import Space


def test_every_view_becomes_one_file_with_the_run_as_a_column(samples, tmp_path):
    files = samples.export(tmp_path / "it's", runs="synthetic-*")
    assert [file.stem for file in files] == samples.schema().column("view")
    table = pyarrow.parquet.read_table(tmp_path / "it's" / "steps.parquet")
    assert sorted(map(str, table.to_pylist())) == sorted(
        map(str, samples.query("from steps", runs="synthetic-*"))
    )


def test_csv_text_is_no_formula(load, cli, tmp_path):
    names = ["=1+1", "+a", "-b", "@c", "\t=d", "plain,\n"]
    load(kineto.trace([kineto.span(name, 10 * at + 1, 1) for at, name in enumerate(names)]), run="=run")
    assert cli("export", "op_metrics", "-o", tmp_path / "ops.csv").status == 0
    with (tmp_path / "ops.csv").open(newline="") as file:
        found = {(row["run"], row["op"]) for row in csv.DictReader(file)}
    assert found == {("'=run", f"'{name}") for name in names[:-1]} | {("'=run", "plain,\n")}


def test_a_trace_has_every_event_and_no_overlaps_on_a_thread(load, db, tmp_path):
    events = [kineto.span('a"', 0.001, 10, size=3), kineto.span("b", 2, 1.5), kineto.span("c", 5, 10)]
    load(kineto.trace(events))
    [path] = db.export(tmp_path / "run.json.gz")
    spans = [
        each for each in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"] if each["ph"] == "X"
    ]
    assert [(each["name"], each["ts"], each["dur"], each["tid"], each["args"]) for each in spans] == [
        *(('a"', 0.001, 10, 1, {"size": 3}), ("b", 2, 1.5, 1, {}), ("c", 5, 10, 2, {}))
    ]


def crowded_space():
    """Events that touch, nest and cross within nanoseconds, and more of them at once than there are lanes."""
    chance, space, now = random.Random(1), Space(), 0
    plane = space.plane("/host:CPU")
    for _ in range(500):
        duration = chance.randrange(1, 4000)
        plane.event("touching", "outer", now, duration)
        plane.event("touching", "inner", now + (late := chance.randrange(duration)), duration - late)
        now += duration
    for at in range(900):
        plane.event("crossing", "wide", at * 1700, 600_000)
    return space.bytes()


def exported(db, tmp_path):
    [path] = db.export(tmp_path / "run.json")
    return json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]


def test_slices_nest_in_whole_nanoseconds(load, db, tmp_path):
    load(crowded_space(), "host.xplane.pb")
    slices, open_ends = [each for each in exported(db, tmp_path) if each["ph"] in "Xi"], defaultdict(list)
    assert len(slices) == 1900
    for each in slices:
        start, end = each["ts"] * 1000, (each["ts"] + each.get("dur", 0)) * 1000
        assert start % 1 == end % 1 == 0
        ends = open_ends[each["tid"]] = [*(other for other in open_ends[each["tid"]] if other > start), end]
        assert end == min(ends)


@pytest.mark.parametrize("has_causes", [True, False])
def test_arrows_lead_from_launches_to_their_kernels(load, db, tmp_path, has_causes):
    launches = [kineto.launch(1, 7), kineto.launch(3, 8, "cudaGraphLaunch")]
    kernels = [
        kineto.kernel(name, *rest)
        for name, *rest in [("a", 5, 1, 7), ("b", 6, 1, 8), ("c", 7, 1, 8), ("d", 8, 1, 9)]
    ]
    load(kineto.trace([kineto.span("aten::mm", 1, 4), *launches, *kernels]))
    if not has_causes:
        [path] = [
            each
            for each in db.path.rglob("*.parquet")
            if "cause_id" in pyarrow.parquet.read_schema(each).names
        ]
        pyarrow.parquet.write_table(pyarrow.parquet.ParquetFile(path).read().drop_columns("cause_id"), path)
    arrows, last = defaultdict(dict), None
    for each in exported(db, tmp_path):
        if each["ph"] in "sf":
            assert (each["tid"], each["ts"]) == (last["tid"], last["ts"])
            arrows[each["id"]][each["ph"]] = last["name"]
        else:
            last = each
    assert sorted((arrow["f"], arrow["s"]) for arrow in arrows.values()) == [
        *(("a", "cudaLaunchKernel"), ("b", "cudaGraphLaunch"), ("c", "cudaGraphLaunch"))
    ]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("t.json", {}, "one run"),
        ("t.json", {"runs": "tfprof"}, "no timeline"),
        ("t.csv", {}, "one view"),
        ("t.csv", {"views": "step"}, "Did you mean"),
    ],
)
def test_a_refused_export_leaves_the_old_file(samples, tmp_path, name, options, cause):
    (tmp_path / name).write_text("old")
    with pytest.raises(profdb.ProfdbError, match=cause):
        samples.export(tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
