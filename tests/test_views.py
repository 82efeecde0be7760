import re

import pytest

import profdb
from profdb.query.reports import canned_reports
from profdb.query.views import public_views
from tests.builders import MS


@pytest.mark.parametrize("view", public_views())
def test_a_view_is_documented_and_works_in_any_store(db, samples, view):
    columns = db.schema(view)
    assert columns.notes[0] and all(columns.column("meaning"))
    assert db.query(f"from {view}").rows == []
    assert samples.query(f"from {view}").columns == columns.column("column")
    assert not db.path.exists()


@pytest.mark.parametrize("report", canned_reports(), ids=lambda report: report.name)
def test_a_report_works_with_every_choice_and_explains_no_rows(db, samples, report):
    without_runs = db.report(report.name)
    assert len(without_runs) == 0 and repr(without_runs) != "No rows."
    assert len(samples.report(report.name)) > 0 or report.name in ("windows", "oom", "problems", "serving")
    for name, option in report.options.items():
        for choice in option.choices:
            assert samples.report(report.name, "synthetic-gpus", options={name: choice}).columns[0] == "run"


@pytest.mark.parametrize("report", canned_reports(), ids=lambda report: report.name)
def test_a_report_reads_only_public_views(report):
    assert re.findall(r"(?:from|join)\s+((?:_|stored\.)\w+)", report.template) == []


def test_every_tree_adds_up_to_the_ops(samples):
    unequal = """
        from (select run, side, tree, max(total_time_ps) as root, sum(self_time_ps) as parts from op_tree group by all)
        join (select run, side, sum(self_time_ps) as ops from op_metrics group by all) using (run, side)
        where root <> ops or parts <> ops"""
    orphans = """
        from op_tree c anti join op_tree p
        on (p.run, p.side, p.tree, p.path) = (c.run, c.side, c.tree, c.parent_path) where c.depth > 0"""
    assert (samples.query(unequal).rows, samples.query(orphans).rows) == ([], [])


def test_peak_holders_add_up_and_event_ids_are_unique(samples):
    sums = "select sum(held_bytes) = max(peak_bytes) from peak_holders group by run, host, device, allocator"
    assert set(samples.query(sums).rows) == {(True,)}
    assert samples.query("select count(*) = count(distinct (run, id)) from events").rows == [(True,)]


def test_the_straggler_is_the_rank_that_computes_longest(samples):
    assert [(row["host"], row["late_ps"]) for row in samples.report("stragglers")] == [("rank 2", 1.5 * MS)]


def test_real_captures_have_layers_flops_and_steps(samples):
    jax = {row["layer"]: row for row in samples.report("layers", "jax")}
    # Two 3x3 convolutions between 16 and 32 channels on 8x16x16 pixels: once forward, twice backward.
    assert jax["stage_2"]["flops"] == 6 * 3 * 2 * (2 * 8 * 16 * 16 * 9 * 16 * 32)
    assert {"encoder", "decoder"} <= set(samples.report("layers", "tensorflow").column("layer"))
    assert samples.runs(["jax", "tensorflow"]).column("steps") == [6, 6]


def test_the_tree_of_a_recording_has_the_levels_of_its_modules(samples):
    paths = samples.report("op-tree", "night-12", root="block_1").column("path")
    assert paths == ["block_1", "block_1/ffn", "block_1/attention"]
    assert "block_1.ffn/aten::mm" in samples.report("op-tree", "night-12", root="block_1.ffn").column("path")


def test_results_convert_to_arrow_and_pandas(samples):
    result = samples.query(
        "select run, sum(self_time_ps) as time_ps from op_metrics group by 1", runs="synthetic-op*"
    )
    assert result.to_arrow().to_pylist() == [{"run": "synthetic-op-profile", "time_ps": 70 * MS}]
    assert str(result.to_pandas()["time_ps"].dtype) == "int64"


def test_a_users_report_binds_its_values(samples, tmp_path):
    report = tmp_path / "mine.sql"
    report.write_text(
        "-- option name = a: A name.\nselect {{ name }} as name {% if name != 'a' %}, 1 {% endif %}"
    )
    assert samples.report(report).rows == [("a",)]
    assert samples.report(report, options={"name": "'; drop view runs; --"}).rows == [
        ("'; drop view runs; --", 1)
    ]
    with pytest.raises(profdb.ProfdbError, match="Did you mean 'name'"):
        samples.report(report, nme="b")


@pytest.mark.parametrize("ending", ["", ";", " -- a comment"])
def test_a_mistake_in_a_query_is_told_without_our_own_sql(db, ending):
    assert db.query(f"select 1 as a, $b as a{ending}", {"b": 2}).rows == [(1, 2)]
    with pytest.raises(profdb.QueryError, match='"nothing" not found') as refusal:
        db.query(f"select nothing from runs{ending}")
    assert "LINE" not in str(refusal.value)
