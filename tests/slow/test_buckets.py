import http.client
import json
import os
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from tests.builders import SAMPLES, allocation_log
from tests.conftest import command, missing
from tests.slow import free_port, running
from tests.store.test_crashes import wait_for

pytestmark = pytest.mark.slow
XSPACE = next((SAMPLES / "jax").rglob("*.pb"))
KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_DEFAULT_REGION": "us-east-1"}
OPS = "select * exclude (run) from op_metrics where run = 'jax' order by all"


@contextmanager
def serving(answer):
    """`answer(request)` gives a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self)
            self.send_response_only(status)
            for name, value in ({"Content-Length": len(body)} | headers | {"Connection": "close"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def s3_port(tmp_path_factory):
    import s3fs

    if not shutil.which("weed"):
        missing("needs SeaweedFS's weed on PATH")
    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    ports = [
        f"-{part}.port{kind}={free_port()}"
        for part in ("master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports += [f"-s3.port={port}", f"-s3.port.grpc={free_port()}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    quiet = [
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
        "-master.volumeSizeLimitMB=64",
        "-volume.minFreeSpace=1MiB",
    ]
    with running(
        "weed", "server", "-s3", f"-dir={folder}", *ports, *quiet, cwd=folder, env=os.environ | KEYS
    ):
        bucket = s3fs.S3FileSystem(endpoint_url=f"http://127.0.0.1:{port}", key="test", secret="test")

        def is_ready():
            try:
                bucket.exists("profiles") or bucket.mkdir("profiles")
                bucket.pipe("profiles/runs/jax/plugins/vm.xplane.pb", XSPACE.read_bytes())
                return True
            except Exception:
                return False

        wait_for(is_ready)
        # The profile sorts after a listing's first page of a thousand names.
        bucket.pipe({f"profiles/runs/paged/a{number:04}.log": b"loss" for number in range(1100)})
        bucket.pipe("profiles/runs/paged/z_outputs.txt", allocation_log({"a": 7}).encode())
        yield port


def test_s3_globs_and_paged_listings(s3_port, db, samples):
    env = os.environ | KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_port}"}
    done = command(db.path, "ingest", "s3://profiles/runs/*", env=env)
    assert done.status == 0, done.err
    assert db.query(OPS).rows == samples.query(OPS).rows
    assert db.query("select run, requested_bytes from allocations").rows == [("paged", 7)]
    assert (
        command(db.path, "ingest", "s3://profiles/runs/*", env=env).out
        == "jax: unchanged\npaged: unchanged\n"
    )
    absent = command(db.path, "ingest", "s3://profiles/nothing", env=env)
    assert (absent.status, "s3://profiles/nothing" in absent.err) == (2, True)


def test_an_s3_read_that_fails_midway_loses_nothing(s3_port, db, samples):
    is_failing = True

    def forward(request):
        server = http.client.HTTPConnection("127.0.0.1", s3_port)
        server.request(request.command, request.path, headers=dict(request.headers))
        reply = server.getresponse()
        body = reply.read()
        is_late = request.command == "GET" and request.path.endswith(".pb") and len(body) > 100_000
        headers = {name: value for name, value in reply.getheaders() if name != "Transfer-Encoding"}
        return reply.status, headers, body[:50_000] if is_failing and is_late else body

    with serving(forward) as address:
        words, env = ["ingest", "s3://profiles/runs/jax"], os.environ | KEYS | {"AWS_ENDPOINT_URL": address}
        failed = command(db.path, *words, env=env)
        assert (failed.status, "cannot be read" in failed.err, len(db.runs())) == (2, True, 0), failed.err
        is_failing = False
        assert command(db.path, *words, env=env).status == 0
    assert db.query(OPS).rows == samples.query(OPS).rows


def test_gs_urls_against_a_mock_of_the_json_interface(db, samples):
    name, content = "runs/jax/vm.xplane.pb", XSPACE.read_bytes()
    details = {"kind": "storage#object", "name": name, "bucket": "profiles", "size": str(len(content))}
    details |= {"etag": "1", "updated": "2026-01-01T00:00:00.000Z", "timeCreated": "2026-01-01T00:00:00.000Z"}

    def answer(request):
        url = urlsplit(request.path)
        if url.path.endswith("/o"):
            listed = name.startswith(parse_qs(url.query).get("prefix", [""])[0])
            return 200, {}, json.dumps({"kind": "storage#objects", "items": [details] * listed}).encode()
        if not unquote(url.path).endswith(name):
            return 404, {}, b"{}"
        if "alt=media" not in url.query:
            return 200, {}, json.dumps(details).encode()
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        return 206, {}, content[first : last + 1]

    with serving(answer) as address:
        settings = {"STORAGE_EMULATOR_HOST": address, "FSSPEC_GCS_TOKEN": "anon", "FSSPEC_GS_TOKEN": "anon"}
        env = os.environ | settings | {"GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false"}
        done = command(db.path, "ingest", "gs://profiles/runs/jax", env=env)
    assert done.status == 0, done.err
    assert db.query(OPS).rows == samples.query(OPS).rows
