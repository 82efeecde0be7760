"""What the first release documented still works, on a store that it wrote and on a fresh one.

`release/surface.json` lists that release's columns, options, flags and arguments, and is never edited.
`release/store.tar.xz` is its store of `data_samples`, with the history's events left out.
`release/history` holds two of the traces from which that store was made.
"""

import inspect
import io
import json
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import profdb
from profdb.cli import app
from profdb.query.reports import find_report
from tests.builders import SAMPLES, kineto, save
from tests.conftest import slow

RELEASE = Path(__file__).with_name("release")
SURFACE = json.loads((RELEASE / "surface.json").read_text())
NIGHTS = [f"night-{number:02}" for number in range(1, 13)]
SLOWEST = """-- The slowest steps.
-- option limit = 3: Rows to show.
-- empty: No steps.
select run, step, duration_ps from steps order by duration_ps desc limit {{ limit }}
"""

# Each line is a status, something that the output says, and a command. They run in order, in one store.
README_AND_TUTORIAL = r"""
0 | night-01    | tag 'night-*' branch=main
0 | night-12    | runs --tag branch=main
0 | stragglers  | report
0 | jax         | report summary
0 | stage_2     | report layers --run jax
0 | ffn         | report op-tree --run night-12 --root block_1 --depth 2
0 | aten::      | report memory-peak --run night-12
0 | rank 2      | report stragglers
0 | night-12    | trend --run 'night-*' --layer block_1
0 | block_1/ffn | changes
0 | block_1/ffn | diff night-08 night-09 --by layer
1 | block_1/ffn | check night-09 --baseline 'night-0[1-8]'
0 | self_time   | schema op_metrics
0 | self_time   | query "select op, self_time_ps from op_metrics order by 2 desc limit 5"
0 | night-12    | query "select run, sum(flops) from op_metrics where layer like 'block_1/%' \
                  group by run order by run"
0 | args        | query 'select name, args from events where duration_ps > $least limit 3' --param least=1e9
0 | night-1     | report slowest.sql --limit 5 --run 'night-*'
0 | history     | html -o history.html
0 | pair        | html -o pair.html --diff night-08 night-09
0 | ops.csv     | export op_metrics -o ops.csv
0 | timeline    | export -o timeline.json --run jax
"""
CI_RECIPE = r"""
0 | night-01    | tag 'night-0[1-7]' branch=main
0 | stored      | ingest runs/same --tag branch=pr --no-events
0 | stored      | ingest runs/wider --tag branch=pr --no-events
0 |             | check same --tag branch=main --last 20 --budget peak_memory=70GB --budget layer:block_1=40ms \
                  --rule "select * from op_metrics where kernel like '%sgemm%'" --format markdown
1 | block_1/ffn | check wider --tag branch=main --last 20 --budget peak_memory=70GB --format markdown
1 | step_time   | check same --budget step_time=1ms --budget input_wait=1s --budget op:aten::mm=1s
1 | rule        | check same --rule 'select * from runs where run = $run'
2 | nothing     | check nothing --baseline 'night-*'
"""
OTHER_FLAGS = r"""
0 | stored      | ingest runs/small --run mine --date 2026-03-01T14:30 --reader chrome-trace --input-pattern fetch \
                  --jobs 1
0 | unchanged   | ingest runs/small --run mine --reader chrome-trace --input-pattern fetch
0 | replaced    | ingest runs/small --run mine --replace --events --tag a=1
0 | mine        | tag mine b=2 --unset a --date 2026-03-02
0 | 2026-03-02  | runs --run mine --format csv
0 | op_metrics  | schema --format json
0 | mine        | query 'from runs' --run mine --tag b=2 --format markdown
0 | from stdin  | query
0 | aten::mm    | report top-ops --param limit=1 --tag b=2 --format csv
0 | --limit     | report top-ops --help
0 | block_1     | diff night-08 night-09 --by layer --depth 1 --metric flops --limit 0 --min-effect 0.1 \
                  --min-share 0.01 --tag model=tiny-lm --format json
0 | night-12    | trend --metric time --op aten::mm --by ffn_widths --tag model=tiny-lm --format csv
0 | night-09    | changes --metric flops --by model --min-runs 4 --min-effect 0.1 --min-share 0.01 \
                  --run 'night-*' --tag model=tiny-lm --format csv
1 | block_1     | check night-09 --baseline night-01 'night-0[2-8]' --metric memory --min-effect 0.1 --min-share 0.01
0 | one.html    | html --output one.html --run mine --tag b=2
0 | views       | export steps runs --output views --format csv --tag b=2
0 | mine        | remove mine --events-only
0 | mine        | remove 'm*' --tag b=2
0 |             | vacuum --rebuild --format csv
0 | night-12    | runs
"""


def commands(script):
    lines = (line.split("|", 2) for line in script.replace("\\\n", "").strip().splitlines())
    return [(int(status), says.strip(), shlex.split(command)) for status, says, command in lines]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(RELEASE / "store.tar.xz", folder)
    return profdb.open(folder / "store")


@pytest.fixture(params=["released", *slow("samples")])
def store(request, db, tmp_path, monkeypatch):
    """A copy of each store as `db`, and a folder to work in."""
    shutil.copytree(request.getfixturevalue(request.param).path, db.path)
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "slowest.sql", SLOWEST)
    save(tmp_path / "runs/small/w.json", kineto.training({"encoder": 100}))
    history = RELEASE / "history" if request.param == "released" else SAMPLES.parent / "history"
    for run, night in (("same", "night-08"), ("wider", "night-09")):
        shutil.copytree(history / night, tmp_path / "runs" / run)
    return db


@pytest.mark.parametrize(
    "script", [README_AND_TUTORIAL, CI_RECIPE, OTHER_FLAGS], ids=["tutorial", "ci", "flags"]
)
def test_the_commands_work(store, cli, monkeypatch, script):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"select 'from stdin' as text")))
    for status, says, words in commands(script):
        done = cli(*words, "--store", store.path)
        assert done.status == status and says in done.out + done.err, (words, done)


@pytest.mark.parametrize("name", SURFACE["flags"])
def test_every_flag_is_kept_and_tried(name):
    released_flags = set(SURFACE["flags"][name].split())
    parameters = typer.main.get_command(app).commands[name].params
    assert released_flags <= {flag for each in parameters for flag in each.opts + each.secondary_opts}
    scripts = commands(README_AND_TUTORIAL + CI_RECIPE.lstrip() + OTHER_FLAGS.lstrip())
    tried = {"--store", *(word for _, _, words in scripts if words[0] == name for word in words)}
    # The slow tests start a cluster.
    assert {flag for flag in released_flags if flag.startswith("--")} - tried <= {"--scheduler"}


def test_every_named_choice_is_kept(released):
    for by in ("op", "op_type", "kernel", "layer", "category", "phase"):
        runs = ("synthetic-gpus",) * 2 if by == "kernel" else ("night-08", "night-09")
        assert len(released.diff(*runs, by=by)) > 0, by
    for metric in (
        "step_time",
        "peak_memory",
        "utilization",
        "busy",
        "input_wait",
        "time",
        "memory",
        "flops",
    ):
        assert len(released.trend(["night-01", "synthetic-gpus"], metric=metric)) > 0, metric


def test_every_reader_keeps_its_name(db, tmp_path):
    names = "xspace chrome-trace memory-snapshot step-stats op-profile tf-op-stats tpu-trace tpu-topology"
    for reader in (*names.split(), "tpu-embedding", "allocation-log", "nodetime", "tfprof"):
        # An unknown name is refused before any file is read, with another error.
        with pytest.raises(profdb.IngestError):
            db.ingest(save(tmp_path / "empty", b""), reader=reader)


def assert_only_grew(released_columns, described):
    columns = "".join(f"{row['column_name']} {row['column_type']}, " for row in described)
    assert columns.startswith(f"{released_columns}, ")


@pytest.mark.parametrize("view", SURFACE["views"])
def test_a_view_keeps_its_columns(released, view):
    described = released.query(f"describe {view}")
    assert_only_grew(SURFACE["views"][view], described)
    assert len(released.query(f"from {view}")) > 0 or view in (
        "clocks",
        "embedding_tables",
        "framework_ops",
        "memory_usage",
    )


@pytest.mark.parametrize("name", SURFACE["reports"])
def test_a_report_keeps_its_columns_and_options(released, name):
    report = find_report(name)
    sql, values = report.render({})
    described = released.query(f"describe {sql}", values)
    assert_only_grew(SURFACE["reports"][name], described)
    assert len(released.report(name)) > 0
    for key, (default, *choices) in SURFACE["report_options"].items():
        if key.startswith(f"{name} "):
            option = report.options[key.split()[1]]
            assert option.default == default and set(choices) <= set(option.choices or choices), key


@pytest.mark.parametrize("name", SURFACE["methods"])
def test_a_method_keeps_its_arguments(name):
    namespace = {}
    exec(f"def released{SURFACE['methods'][name]}: ...", namespace)
    before = inspect.signature(namespace["released"]).parameters
    now = dict(list(inspect.signature(getattr(profdb.Database, name)).parameters.items())[1:])
    for place, old in enumerate(before.values()):
        assert now[old.name].kind == old.kind and old.default in (..., now[old.name].default), old
        assert old.kind != old.POSITIONAL_OR_KEYWORD or list(now)[place] == old.name
    assert all(new.default is not new.empty for new in now.values() if new.name not in before)


def test_the_releases_runs_remain_a_baseline(released, db, tmp_path):
    shutil.copytree(released.path, db.path)
    for run, night in (("same", "night-08"), ("wider", "night-09")):
        db.ingest(shutil.copytree(RELEASE / "history" / night, tmp_path / run))
    assert db.check("same", "night-0[1-8]").passed
    assert db.check("wider", "night-0[1-8]").column("name")[0].startswith("block_1")


def test_the_calls_work(store):
    db, tiny, least = profdb.open(store.path), {"model": "tiny-lm"}, {"min_effect": 0.1, "min_share": 0.01}
    diff = db.diff("night-08", "night-09", by="layer", depth=2, metric="time", tags=tiny, **least)
    results = {
        "run started_at framework device_type steps step_time_ps tags": db.runs("night-*", tags=tiny),
        "view description": db.schema(),
        "column type meaning": db.schema(view="runs"),
        "report options description": db.report(),
        "name verdict base_ps new_ps delta_ps net_ps net_change layer": db.diff("night-08", "night-09"),
        "run started_at step_time_ps change": db.trend("night-*", tags=tiny),
        "run cause change base_ps new_ps delta_ps base_bytes new_bytes delta_bytes step_change tags detail kind "
        "series started_at": db.changes("night-*", metric="time", by="model", min_runs=3, tags=tiny, **least),
        "name kind net_change limit_change base_ps new_ps net_ps base_bytes new_bytes net_bytes detail": db.check(
            "night-09", "night-0[1-8]", tags=tiny, last=8, metric="time", **least
        ),
    }
    for columns, result in results.items():
        assert isinstance(result, profdb.Result) and len(result) > 0
        assert result.columns[: len(columns.split())] == columns.split()
    assert diff.to_arrow()["name"][0].as_py() == "block_1/ffn" and diff.drift is not None
    assert len(db.report("top-ops", "jax", limit=5).to_pandas()) == 5
    assert len(db.report("top-ops", runs=NIGHTS[:2], tags=tiny, options={"limit": 1})) == 2
    assert db.trend(layer="block_1", op="aten::mm", metric="flops", by="model").column("run") == NIGHTS
    found = db.query(
        "select run from runs where steps >= $steps order by run", {"steps": 3}, runs="n*", tags=tiny
    )
    assert (found.columns, found.rows[0], next(iter(found))) == (["run"], ("night-01",), {"run": "night-01"})
    assert found.head(2).column("run") == NIGHTS[:2] and found.head(2).notes and "night-12" in repr(found)


def test_the_calls_that_write_work(store):
    seen, progress = [], []
    outcomes = store.ingest(
        ["runs/small"],
        **{
            "run": "mine",
            "tags": {"a": "1"},
            "date": "2026-03-01",
            "replace": True,
            "reader": "chrome-trace",
        },
        **{"events": True, "input_pattern": "fetch", "jobs": 1, "scheduler": None, "on_outcome": seen.append},
        progress=lambda done_bytes, all_bytes: progress.append(done_bytes <= all_bytes),
    )
    assert [(each.run, each.status, each.failed) for each in outcomes] == [("mine", "stored", False)]
    assert seen == outcomes and set(progress) == {True}
    assert store.tag("mine", {"b": "2"}, unset=["a"], date="2026-03-02") == ["mine"]
    assert store.runs("mine").column("tags") == [{"b": "2"}]
    assert store.html(
        "page.html", "night-0[89]", tags={"model": "tiny-lm"}, diff=("night-08", "night-09")
    ).is_file()
    assert store.export("out", "steps", "mine", tags={"b": "2"}, format="csv") == [Path("out/steps.csv")]
    assert store.remove("mine", events_only=True) == store.remove("m*", tags={"b": "2"}) == ["mine"]
    faults = store.vacuum(rebuild=False)
    assert (faults.columns[:3], faults.rows) == (["run", "file", "fault"], [])


def test_a_check_has_no_truth_value(released):
    failed = released.check("night-01", budgets={"step_time": "1ms"}, rules=["from runs"])
    passed = released.check("night-01", budgets={"step_time": "1s"}, rules="from runs where false")
    assert (failed.passed, len(failed), passed.passed) == (False, 2, True)
    for check in (failed, passed):
        with pytest.raises(TypeError, match=r"\.passed"):
            assert check


def test_the_package_exports_what_it_returns_and_raises(db, tmp_path):
    assert type(db) is profdb.Database
    assert issubclass(profdb.QueryError, profdb.ProfdbError) and issubclass(
        profdb.StoreError, profdb.ProfdbError
    )
    with pytest.raises(profdb.QueryError):
        db.query("select nothing")
    with pytest.raises(profdb.StoreError):
        profdb.open(save(tmp_path / "file", "text"))
    with pytest.raises(profdb.ProfdbError) as refusal:
        db.ingest(save(tmp_path / "host.xplane.pb", b""))
    [outcome] = refusal.value.outcomes
    assert type(refusal.value) is profdb.IngestError and type(outcome) is profdb.Outcome
    assert (outcome.status, outcome.failed) == ("refused", True)
    [problem] = outcome.problems
    assert (
        type(problem) is profdb.Problem
        and problem.severity == "error"
        and problem.sentence in outcome.messages
    )


@pytest.mark.parametrize(
    "words",
    [
        *(["report", name] for name in ("idle", "critical-path", "summary", "memory-parts", "oom")),
        *(["query", f"from {view}"] for view in ("step_breakdown", "idle_gaps", "launches", "findings")),
        ["advise", "night-01"],
    ],
    ids=" ".join,
)
def test_what_the_release_did_not_store_asks_for_a_new_ingest(released, cli, words):
    done = cli(*words, "--store", released.path)
    assert "need a new ingest" in " ".join((done.out + done.err).split())
    assert " 0.0%" not in done.out and "No findings" not in done.out
