import os
import shutil
from typing import Any, NamedTuple

import pytest

from tests.conftest import missing
from tests.slow import free_port, running
from tests.slow.servers import KEYS
from tests.store.test_crashes import wait_for


class Server(NamedTuple):
    port: int
    files: Any


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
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
        bucket = s3fs.S3FileSystem(
            endpoint_url=f"http://127.0.0.1:{port}", key="test", secret="test", use_listings_cache=False
        )

        def is_ready():
            try:
                bucket.exists("profiles") or bucket.mkdir("profiles")
                bucket.pipe("profiles/ready", b"yes")
                return True
            except Exception:
                return False

        wait_for(is_ready)
        yield Server(port, bucket)
