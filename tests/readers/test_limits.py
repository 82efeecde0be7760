"""Input past a limit is refused, and junk beside a profile costs nothing. All under a cap on memory."""

import gzip
import resource

import pytest

from profdb.model import limits
from tests.builders import allocation_log, kineto, save
from tests.conftest import command

LOG = allocation_log({"a/b": 100})


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (3 * 10**9,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def repeated(start, filler, megabytes):
    return gzip.compress(start.encode()) + gzip.compress(filler * (10**6 // len(filler))) * megabytes


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("outputs.txt.gz", repeated(LOG, b"x", 3000), "line longer than 16 MB"),
        ("w.json.gz", repeated('{"traceEvents": [{"ph": "X", "name": "', b"x", 3000), "event longer than"),
        ("op_profile.json", '{"byCategory": ' + '{"children": [' * 50_000, "nested deeper"),
        ("op_profile.pbtxt", "by_category {" + "children {" * 50_000, "nested deeper"),
        ("w.json", '{"traceEvents": [{"ph": "X", "args": ' + "[" * 500_000 + "}]}", "no whole event"),
    ],
    ids=["line", "event", "json nesting", "text nesting", "event nesting"],
)
def test_input_past_a_limit_is_refused(db, tmp_path, name, content, cause):
    done = command(db.path, "ingest", save(tmp_path / name, content), preexec_fn=capped)
    assert (done.status, cause in done.err) == (2, True), done.err


def test_the_unpacked_size_is_limited(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10**7)
    done = cli("ingest", save(tmp_path / "w.json.gz", repeated('{"traceEvents": [', b" ", 20)))
    assert (done.status, "larger than the limit" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("host.xplane.pb", b"\x0a\x0b\x12\x09/host:CPU"),
        ("w.json", kineto.trace([kineto.span("a", 1, 1)] * 999).encode()),
    ],
    ids=["xspace", "trace"],
)
def test_a_file_past_its_limit_is_refused_without_being_read(db, tmp_path, name, start):
    with save(tmp_path / name, start).open("ab") as file:
        # Reading this much would take longer than the cap on CPU time allows.
        file.truncate(10**12)
    done = command(db.path, "ingest", tmp_path / name, preexec_fn=capped)
    assert (done.status, "larger than the limit" in done.err) == (2, True), done.err


def test_checkpoints_and_link_loops_are_passed_over(db, tmp_path):
    run = save(tmp_path / "run" / "outputs.txt", LOG).parent
    with (run / "checkpoint.pt").open("wb") as checkpoint:
        checkpoint.truncate(100 * 10**9)
    (run / "loop").symlink_to(run)
    (run / "dangling").symlink_to(run / "nowhere")
    assert command(db.path, "ingest", run, preexec_fn=capped).status == 0
    assert db.query("select path from sources").rows == [("outputs.txt",)]


def test_very_deep_stacks_are_nested_exactly(db, tmp_path):
    depth = 20_000
    events = [kineto.annotation("f", level + 1, 2 * (depth - level)) for level in range(depth)]
    trace = save(tmp_path / "w.json", kineto.trace([*events, kineto.span("op", depth, 1)]))
    assert command(db.path, "ingest", trace, preexec_fn=capped).status == 0
    assert db.query("select max(depth) from events").rows == [(depth,)]
