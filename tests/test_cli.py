import csv
import io
import json
import subprocess

import pytest
from rich.cells import cell_len

from tests.builders import kineto
from tests.conftest import COMMAND

ODD_NAME = "=cmd|<b>*x*</b>\x1b[31m"


@pytest.fixture
def stored(load):
    load(
        kineto.trace([kineto.span(ODD_NAME, 1, 11_640), kineto.span("void k<" + "漢" * 300 + ">", 20_000, 5)])
    )


def test_formats_keep_text_as_text_and_numbers_exact(cli, stored):
    words = ["query", "select op, self_time_ps from op_metrics order by 2 desc limit 1", "--format"]
    assert json.loads(cli(*words, "json").out) == [{"op": ODD_NAME, "self_time_ps": 11_640_000_000}]
    assert list(csv.reader(io.StringIO(cli(*words, "csv").out)))[1] == [f"'{ODD_NAME}", "11640000000"]
    assert cli(*words, "table").out.splitlines()[2] == "=cmd|<b>*x*</b>\\x1b[31m   11.64 ms"
    assert cli(*words, "markdown").out.splitlines()[2] == r"| =cmd\|\<b\>\*x\*\</b\>\\x1b\[31m | 11.64 ms |"


def test_a_title_names_no_other_unit_than_its_cells_show(cli, stored):
    words = ["query", "select 2500000 as net_ps", "--format"]
    assert cli(*words, "table").out.split() == ["net", "─" * 8, "+2.50", "µs"]
    assert cli(*words, "markdown").out.startswith("| net |")
    assert cli(*words, "csv").out == "net_ps\n2500000\n"


def test_a_narrow_table_keeps_each_shape_whole(load, cli, monkeypatch):
    shapes = {"Input Dims": [[16, 16, 5590, 6400]] * 2, "Input type": ["float"] * 2}
    load(kineto.trace([kineto.span("aten::mul", 1, 100) | {"args": shapes}]))
    monkeypatch.setenv("COLUMNS", "60")
    assert cli("report", "shapes").out.count("[16,16,5590,6400]") == 2


def test_a_long_list_of_choices_is_cut(load, cli):
    for number in range(3):
        load(kineto.trace([kineto.span("aten::mm", 1, 100)]), run=str(number) * 200)
    assert len(error := cli("advise", "nope").err) < 500 and error.endswith(", …\n")


@pytest.mark.parametrize("width", [40, 80, 120])
def test_tables_fit_the_terminal(cli, stored, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    out = cli("report", "top-ops").out
    assert max(map(cell_len, out.splitlines())) <= width and "11.64 ms" in out


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["report", "top-op"], "top-ops"),
        (["report", "summary", "--run", "rum"], "'run'"),
        (["report", "top-ops", "--limt", "3"], "limit"),
        (["query", "select self_time from op_metrics"], "self_time_ps"),
        (["query", "from op_metric"], "op_metrics"),
        (["query", "select $x"], "--param x="),
        (["schema", "step"], "steps"),
        (["diff", "run", "run", "--by", "layers"], "'layer'"),
        (["trend", "--metric", "peak"], "peak_memory"),
        (["trend", "--layer", "nope"], "No layer"),
        (["remove", "rum"], "'run'"),
        (["tag", "run", "novalue"], "KEY=VALUE"),
    ],
)
def test_mistakes_get_a_hint_and_status_2(cli, stored, words, hint):
    done = cli(*words)
    assert (done.status, done.out, hint in done.err) == (2, "", True), done.err


def test_sql_comes_from_a_file_or_standard_input(cli, tmp_path, monkeypatch):
    (tmp_path / "q.sql").write_text("select $n + 1 as n", "utf-16")
    assert cli("query", tmp_path / "q.sql", "--param", "n=2", "-f", "csv").out == "n\n3\n"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"select 7 as n")))
    assert cli("query", "-f", "csv").out == "n\n7\n"


def test_tag_and_remove(cli, stored):
    assert cli("tag", "run", "lr=0.1").status == 0
    assert json.loads(cli("runs", "--tag", "lr=0.1", "-f", "json").out)[0]["tags"] == {"lr": "0.1"}
    assert cli("remove", "r*").status == 0
    assert "has no runs" in cli("runs").out


def test_piping_into_head_is_quiet(db, stored):
    words = [*COMMAND, "query", "from range(500000)", "--store", db.path]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_simple_query_imports_nothing_heavy(db, stored):
    words = [COMMAND[0], "-X", "importtime", *COMMAND[1:], "query", "from op_metrics", "--store", db.path]
    imported = {
        line.rpartition("|")[2].strip()
        for line in subprocess.run(words, capture_output=True, text=True).stderr.splitlines()
    }
    assert imported & {"duckdb", "numpy", "pyarrow", "jinja2"} == {"duckdb"}
