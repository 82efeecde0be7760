"""The rules of a GPU, which `scripts/fake_cuda.py` enforces."""

import pytest

CASES = "gpu_cases.py"


@pytest.mark.parametrize(
    ("name", "first_step"),
    [
        ("eager", 3),
        ("cpu_job", 3),
        ("graphed_step", 5),
        ("graphed_step_after_long_warm_up", 13),
        ("graphed_passes", 3),
        ("limit_inside_a_capture", 5),
        ("forked_worker", 7),
    ],
)
def test_no_rule_is_broken_and_cupti_is_detached(case, name, first_step):
    captured = case(name)
    assert captured.result == {"broken": [], "is_attached": False} and "CUPTI" not in captured.said
    assert captured.steps == list(range(first_step, first_step + 5))


def test_each_replay_of_a_whole_step_is_a_step(case, db, rows):
    db.ingest(case("graphed_step").folder, jobs=1)
    calls = dict(rows("select op, sum(occurrences) from op_metrics group by op"))
    assert calls["aten::zeros"] == 5 and "aten::addmm" not in calls
    assert len(case("graphed_step").logged) == 3 + 10 - 1


def test_cupti_stays_where_detaching_it_could_crash(case):
    captured = case("graphed_step_on_old_cuda")
    assert captured.result == {"broken": [], "is_attached": True} and "CUPTI stays attached" in captured.said
    late = case("late_graph_on_old_cuda")
    assert late.result["broken"] == [] and "may crash" in late.said and len(late.logged) == 20
