"""The files that a recording writes beside its traces."""

import io
import json
import random
import re
import tarfile

import pytest

from tests.builders import MS, US
from tests.builders.recording import step_log, window

KERNELS = """select op, phase, source_line, sum(self_time_ps) // 3 from op_steps where side = 'device'
    group by all order by all"""
LINES = [
    ("aten::add_", "backward", "train.py:3", 80 * US),
    ("aten::mm", "backward", "train.py:2", 300 * US),
    ("aten::mm", "forward", "train.py:2", 180 * US),
    ("aten::sub_", None, "train.py:5", 90 * US),
]
LATER = window(first=50, log=900, reason="every")


@pytest.mark.parametrize("clock_error", [0, 40_000, -(10**9)])
def test_a_kernel_has_the_line_of_its_launch_and_backward_work_that_of_its_forward_op(
    load, rows, clock_error
):
    assert load(window(clock_error=clock_error)).problems == []
    assert rows(KERNELS) == LINES
    assert rows("select distinct op, source_line from allocations") == [("aten::mm", "train.py:2")]
    assert rows("select * exclude (run) from source_lines where line = 4") == [
        ("train.py:4", "train.py", 4, "main", "log(y)")
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_lines_add_up_to_the_step(load, rows, seed):
    chance = random.Random(seed)
    load(window(steps=chance.randint(2, 6), log=(log := chance.randint(1, 5000))))
    assert rows("select sum(time_ps), sum(host_ps) from line_costs") == [((800 + log) * US,) * 2]
    assert rows("select python_ps, outside_ops_ps from line_costs where source_line = 'train.py:4'") == [
        (log * US,) * 2
    ]


def test_a_later_window_keeps_its_numbers_and_is_in_no_figure_of_the_run(db, load, rows):
    load(window(), run="first")
    assert load(window() | LATER | step_log([1] * 60), run="both").problems == []
    for view in ("run_summaries", "step_means", "op_steps", "idle_steps", "line_costs", "peak_holders"):
        one, other = (
            db.query(f"select * exclude (run) from {view} order by all", runs=run)
            for run in ("first", "both")
        )
        assert one.rows == other.rows, view
    assert rows("select steps, step_time_ps from runs") == [(3, 1100 * US)] * 2
    assert rows("select step, is_later from steps where run = 'both' order by 1") == [
        (step, step >= 50) for step in (3, 4, 5, 50, 51, 52)
    ]


def test_the_folder_of_a_later_window_is_a_run_of_its_own(db, load, rows, tmp_path):
    load(window() | LATER)
    db.ingest(tmp_path / "runs/run/later-windows/50")
    assert rows("select steps, step_time_ps from runs where run = '50'") == [(3, 1700 * US)]


def test_a_running_job_costs_only_its_new_files(load, rows):
    load(window() | step_log([1] * 20))
    log = step_log([1] * 60)["rank0.steps.csv"]
    outcome = load(LATER | {"rank0.steps.csv": log + "61,10"})
    assert outcome.detail.startswith("read 3 new files") and outcome.problems == []
    assert rows("select count(*), count(distinct step), max(duration_ps) from job_steps") == [(60, 60, MS)]
    assert rows(KERNELS) == LINES and rows("select count(*) from windows") == [(2,)]


def test_an_archive_of_the_folder_gives_the_same(load, rows):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for path, text in (window() | LATER | step_log([1] * 60)).items():
            member = tarfile.TarInfo(f"kept/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    assert load(packed.getvalue(), "kept.tar.gz").problems == []
    assert rows(KERNELS) == LINES and rows(
        "select steps from runs union all select steps from job_times"
    ) == [
        (3,),
        (61,),
    ]


def edited(**changes):
    return json.dumps(json.loads(window()["rank0.window.json"]) | changes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (window()["rank0.window.json"][:-40], "is damaged"),
        (edited(lines=[]), "do not fit its lines"),
        (edited(format=2), "a newer profdb"),
        (window(first=30)["rank0.window.json"], "another recording"),
        (window(log=9000)["rank0.window.json"], "another recording"),
    ],
    ids=["cut", "inconsistent", "newer", "other steps", "other times"],
)
def test_a_bad_windows_file_costs_only_the_lines(load, rows, content, message):
    (problem,) = load(window() | {"rank0.window.json": content}).problems
    assert (problem.severity, message in problem.message) == ("warning", True)
    assert rows("select steps, count(source_line) from op_metrics join runs using (run) group by all") == [
        (3, 0)
    ]


@pytest.mark.parametrize("row", ["9,x,0", "9,5", "3,5,0", "9,-5,0", "9,,0"])
def test_a_damaged_log_is_named(load, rows, row):
    log = step_log([1] * 8)["rank0.steps.csv"]
    with pytest.raises(Exception, match=r"rank0\.steps\.csv is damaged"):
        load(window() | {"rank0.steps.csv": f"{log}{row}\n"})
    assert rows("from job_steps") == [] and rows(KERNELS) == LINES


@pytest.mark.parametrize("seed", range(8))
def test_no_number_in_a_windows_file_can_cost_the_trace(load, rows, seed):
    chance, text = random.Random(seed), window()["rank0.window.json"]
    number = chance.choice(list(re.finditer(r"(?<=[ \[])-?\d+(?=[,\]])", text)))
    odd = chance.choice([-2, 0, 7, 2**31, 2**62, 2**64])
    load(window() | {"rank0.window.json": f"{text[: number.start()]}{odd}{text[number.end() :]}"})
    assert rows("select steps from runs") == [(3,)]
