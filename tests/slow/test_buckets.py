import os

import pytest

from tests.builders import SAMPLES, allocation_log
from tests.conftest import command
from tests.slow.servers import KEYS, MockGcs, cut, forwarded, gcs_settings, serving

pytestmark = pytest.mark.slow
XSPACE = next((SAMPLES / "jax").rglob("*.pb"))
OPS = "select * exclude (run) from op_metrics where run = 'jax' order by all"


@pytest.fixture(scope="module")
def s3_port(s3):
    s3.files.pipe("profiles/runs/jax/plugins/vm.xplane.pb", XSPACE.read_bytes())
    # The profile sorts after a listing's first page of a thousand names.
    s3.files.pipe({f"profiles/runs/paged/a{number:04}.log": b"loss" for number in range(1100)})
    s3.files.pipe("profiles/runs/paged/z_outputs.txt", allocation_log({"a": 7}).encode())
    return s3.port


def test_s3_globs_and_paged_listings(s3_port, db, samples):
    env = os.environ | KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_port}"}
    done = command(db.path, "ingest", "s3://profiles/runs/*", env=env)
    assert done.status == 0, done.err
    assert db.query(OPS).rows == samples.query(OPS).rows
    assert db.query("select requested_bytes from allocations", runs="paged").rows == [(7,)]
    others = "select run, op, requested_bytes from allocations where run <> 'paged' order by all"
    assert db.query(others).rows == samples.query(others, runs="jax").rows
    assert (
        command(db.path, "ingest", "s3://profiles/runs/*", env=env).out
        == "jax: unchanged\npaged: unchanged\n"
    )
    absent = command(db.path, "ingest", "s3://profiles/nothing", env=env)
    assert (absent.status, "s3://profiles/nothing" in absent.err) == (2, True)


def test_an_s3_read_that_fails_midway_loses_nothing(s3_port, db, samples):
    is_failing = True

    def forward(request):
        status, headers, body = forwarded(request, s3_port)
        # The client asks for the rest of what broke off.
        if is_failing and not request.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
            return 403, {}, b""
        is_late = request.command == "GET" and request.path.endswith(".pb") and len(body) > 100_000
        return status, headers, body[:50_000] if is_failing and is_late else body

    with serving(forward) as address:
        words, env = ["ingest", "s3://profiles/runs/jax"], os.environ | KEYS | {"AWS_ENDPOINT_URL": address}
        failed = command(db.path, *words, env=env)
        assert (failed.status, "cannot be read" in failed.err, len(db.runs())) == (2, True, 0), failed.err
        is_failing = False
        assert command(db.path, *words, env=env).status == 0
    assert db.query(OPS).rows == samples.query(OPS).rows


def test_a_profile_whose_start_breaks_off_is_named(s3_port, db):
    def answer(request):
        reply = forwarded(request, s3_port)
        return cut(reply) if request.command == "GET" and request.path.endswith(".pb") else reply

    with serving(answer) as address:
        env = os.environ | KEYS | {"AWS_ENDPOINT_URL": address}
        done = command(db.path, "ingest", "s3://profiles/runs/jax", env=env)
    assert (done.status, "vm.xplane.pb cannot be read: the download broke off." in done.err) == (2, True), (
        done.err
    )


def test_gs_urls_against_a_mock_of_the_json_interface(db, samples):
    gcs = MockGcs()
    gcs.put("runs/jax/vm.xplane.pb", XSPACE.read_bytes())
    with serving(gcs) as address:
        env = os.environ | gcs_settings(address)
        done = command(db.path, "ingest", "gs://profiles/runs/jax", env=env)
    assert done.status == 0, done.err
    assert db.query(OPS).rows == samples.query(OPS).rows
