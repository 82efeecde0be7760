import csv
import gzip
import json

import pyarrow.parquet
import pytest

import profdb
from tests.builders import kineto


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
