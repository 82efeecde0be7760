"""A store in a bucket, on a real S3 server."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.builders import SAMPLES, allocation_log, save
from tests.compare.test_history_cache import write
from tests.conftest import COMMAND, command
from tests.ingest.test_growing import rank_file
from tests.slow.servers import KEYS, MockGcs, cut, forwarded, gcs_settings, serving
from tests.store.test_migration import FIGURES, NIGHT_09, VERSION_0_1

pytestmark = pytest.mark.slow
HISTORY = SAMPLES.parent / "history"
BYTES = "select run, sum(requested_bytes)::int as bytes from allocations group by run order by run"


class Place:
    """A new store. Each command starts with an empty cache, unless it names one."""

    def __init__(self, url, folder, settings):
        self.url, self._folder, self._settings = url, folder, settings

    def environment(self, cache=None, via=None):
        home = self._folder / "caches" / (cache or uuid.uuid4().hex)
        proxy = {"AWS_ENDPOINT_URL": via} if via else {}
        return os.environ | self._settings | proxy | {"XDG_CACHE_HOME": str(home)}

    def __call__(self, *words, status=0, **options):
        done = command(self.url, *words, env=self.environment(**options), cwd=self._folder)
        assert done.status == status, done.err
        return done

    def rows(self, sql=BYTES, **options):
        return [tuple(row.values()) for row in json.loads(self("query", sql, "-f", "json", **options).out)]

    def after(self, setup, *words):
        """The command, after some Python in its process."""
        words = [sys.executable, "-c", f"{setup}\nimport profdb.cli; profdb.cli.main()", *words]
        return subprocess.run(
            [*words, "--store", self.url], env=self.environment(), capture_output=True, text=True
        )

    def vacuum_a_day_later(self):
        self.after("import profdb.store.bucket as b; b.GRACE_SECONDS = -5", "vacuum").check_returncode()

    def log(self, run, size):
        return save(self._folder / "runs" / run / "outputs.txt", allocation_log({"a": size})).parent


@pytest.fixture
def place(s3, tmp_path):
    settings = KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3.port}"}
    return Place(f"s3://profiles/{uuid.uuid4().hex}/team store", tmp_path, settings)


@contextmanager
def watching(s3):
    downloads = []

    def answer(request):
        if request.command == "GET" and request.path.endswith(".parquet"):
            downloads.append("/".join(request.path.replace("%3D", "=").split("/")[-3:-1]))
        return forwarded(request, s3.port)

    with serving(answer) as address:
        yield address, downloads


def test_every_command_gives_what_it_gives_on_a_folder(place, s3, samples, tmp_path):
    place("ingest", HISTORY / "*", "--jobs", 2)
    for words in (
        ["report", "layers", "--run", "night-12"],
        ["changes", "--run", "night-*"],
        ["diff", "night-08", "night-09"],
        ["trend", "--run", "night-*"],
        ["advise", "night-09"],
        ["query", "select run, count(*) from events where run like 'night%' group by run order by run"],
    ):
        assert place(*words).out == command(samples.path, *words, env=place.environment()).out
    place("check", "night-09", "--baseline", "night-0[1-8]", status=1)
    place("accept", "night-09")
    place("check", "night-10", "--baseline", "night-0*")
    place("html", "-o", "page.html")
    place("export", "-o", "trace.json", "--run", "night-01")
    place("remove", "night-0*")
    assert "Every stored file is whole" in place("vacuum").out
    assert command(tmp_path / "copy", "merge", place.url, env=place.environment()).out.count("stored") == 3
    assert place("merge", samples.path, "--run", "jax").out == "jax: stored\n"
    s3.files.rm_file(f"{place.url}/manifest")
    assert "--rebuild" in place("runs", status=2).err
    place("vacuum", "--rebuild")
    assert place.rows("select run from runs order by run") == [
        ("jax",),
        ("night-10",),
        ("night-11",),
        ("night-12",),
    ]
    assert not (tmp_path / "s3:").exists()


def test_a_query_fetches_only_what_it_reads_and_only_once(place, s3):
    place("ingest", HISTORY / "night-0[1-4]")
    with watching(s3) as (address, downloads):
        place("runs", cache="mine", via=address)
        assert downloads == []
        for _ in range(2):
            place("query", "from steps", "--run", "night-02", cache="mine", via=address)
        assert downloads == ["steps/run=night-02"]
        place("query", "select max(name) from events where run = 'night-03'", cache="mine", via=address)
        # DuckDB opens the first file of a list to plan the query.
        assert {each for each in downloads if "events" in each} <= {
            "events/run=night-01",
            "events/run=night-03",
        }


def test_a_run_grows_from_another_machine(place, tmp_path):
    for ranks in ((0, 1), (2,)):
        for rank in ranks:
            # With this many steps, some tables stay in the bucket as they are.
            save(tmp_path / "job" / f"rank{rank}.json", rank_file(rank, ranks=3, steps=800))
        said = place("ingest", "job").out
    assert "read 1 new file" in said
    command(tmp_path / "at-once", "ingest", tmp_path / "job")
    for view in ("events", "op_steps", "critical_path", "steps"):
        sql = f"select host, count(*) from {view} group by host order by host"
        assert place("query", sql).out == command(tmp_path / "at-once", "query", sql).out
    place.vacuum_a_day_later()
    assert "Every stored file is whole" in place("vacuum").out


def test_a_long_history_is_read_from_its_rollups(place, s3, tmp_path):
    for number in range(40):
        write(tmp_path / "runs", number)
    place("ingest", "runs/*")
    command(tmp_path / "local", "ingest", tmp_path / "runs" / "*")
    assert s3.files.glob(f"{place.url}/_private/history/*")
    assert place("changes", "-f", "csv").out == command(tmp_path / "local", "changes", "-f", "csv").out


def test_a_teams_files_are_never_stale(place, s3):
    for number in (1, 2):
        s3.files.pipe(f"{place.url}/queries/answer.sql", f"-- Ours.\nselect {number} as n".encode())
        place("ingest", place.log("a*[1]?", number))
        assert place("report", "answer", "-f", "csv", cache="mine").out.split() == ["n", str(number)]
    assert place.rows() == [("a*[1]?", 2)]


def race(place, writers, runs_each):
    def write(writer):
        for turn in range(runs_each):
            place("ingest", place.log(f"w{writer}-{turn}", 10 * writer + turn + 1))

    with ThreadPoolExecutor(writers) as threads:
        list(threads.map(write, range(writers)))
    assert place.rows() == [(f"w{w}-{t}", 10 * w + t + 1) for w in range(writers) for t in range(runs_each)]
    place("vacuum")


def test_eight_writers_at_once_lose_no_run(place):
    race(place, 8, 3)


def test_a_writer_killed_at_any_write_tears_nothing(place, s3):
    place("ingest", place.log("run", 1))
    states = []
    for last in itertools.count():
        writes, size = itertools.count(), last + 2

        def answer(request, writes=writes, last=last):
            reply = forwarded(request, s3.port)
            if request.command in ("PUT", "DELETE") and next(writes) == last:
                writer.kill()  # noqa: B023
            return reply

        before = place.rows()
        with serving(answer) as address:
            words = [*COMMAND, "ingest", place.log("run", size), "--store", place.url]
            writer = subprocess.Popen(words, env=place.environment(via=address))
            status = writer.wait()
        after = place.rows()
        assert after in (before, [("run", size)])
        states.append(after != before)
        if status == 0:
            break
    assert states.count(False) > 3 and states.count(True) > 1
    place("vacuum")
    assert len(s3.files.glob(f"{place.url}/*/*/*.parquet")) > 2
    place.vacuum_a_day_later()
    assert len(s3.files.glob(f"{place.url}/*/*/*.parquet")) == 2 and place.rows() == after


def test_a_commit_whose_reply_is_lost_counts_once(place, s3, samples):
    place("ingest", place.log("first", 1))
    swaps = itertools.count()

    def answer(request):
        reply = forwarded(request, s3.port)
        if request.command == "PUT" and request.path.endswith("/manifest") and next(swaps) == 0:
            place("ingest", place.log("between", 2))
            return 500, {}, b""
        return reply

    with serving(answer) as address:
        place("merge", samples.path, "--run", "jax", via=address)
    place.vacuum_a_day_later()
    assert sorted(place.rows("select run from runs")) == [("between",), ("first",), ("jax",)]


@pytest.mark.parametrize("status", [500, 403], ids=["sent again", "given up"])
def test_a_lost_reply_undoes_no_later_commit(place, s3, status):
    place("ingest", place.log("a", 1), place.log("b", 1))

    def losing_the_reply(*meanwhile):
        swaps = itertools.count()

        def answer(request):
            reply = forwarded(request, s3.port)
            if request.command == "PUT" and request.path.endswith("/manifest") and next(swaps) == 0:
                place(*meanwhile)
                return status, {}, b""
            return reply

        return serving(answer)

    with losing_the_reply("tag", "a", "any=change") as address:
        place("remove", "b", via=address)
    with losing_the_reply("remove", "a") as address:
        place("ingest", place.log("a", 2), via=address)
    assert place.rows("select run from runs") == []


@pytest.mark.parametrize("name", ["/manifest", ".parquet"])
def test_a_cut_download_is_named_and_not_kept(place, s3, name):
    place("ingest", place.log("a", 1))

    def answer(request):
        reply = forwarded(request, s3.port)
        return cut(reply) if request.command == "GET" and request.path.endswith(name) else reply

    with serving(answer) as address:
        said = place("query", BYTES, cache="mine", via=address, status=2).err
    assert said == f"Cannot read the store {place.url}: the download broke off.\n"
    assert place.rows(cache="mine") == [("a", 1)]


OLD_BOTOCORE = """
import botocore.loaders
load = botocore.loaders.Loader.load_service_model
def without_condition(*arguments, **options):
    model = load(*arguments, **options)
    model.get("shapes", {}).get("PutObjectRequest", {}).get("members", {}).pop("IfMatch", None)
    return model
botocore.loaders.Loader.load_service_model = without_condition
"""


def test_an_old_client_is_not_taken_for_a_bad_server(place, tmp_path):
    said = place.after(OLD_BOTOCORE, "ingest", place.log("a", 1)).stderr
    assert "botocore is too old" in said and "server" not in said
    with serving(MockGcs()) as address:
        place = Place("gs://profiles/store", tmp_path, gcs_settings(address))
        old_gcsfs = "import gcsfs.retry; del gcsfs.retry.GenerationMismatchError"
        assert "gcsfs is too old" in place.after(old_gcsfs, "ingest", place.log("a", 1)).stderr


def test_a_store_of_format_1_migrates(place, s3, tmp_path):
    shutil.unpack_archive(VERSION_0_1, tmp_path)
    files = [path for path in (tmp_path / "store").rglob("*") if path.is_file()]
    s3.files.pipe(
        {f"{place.url}/{path.relative_to(tmp_path / 'store')}": path.read_bytes() for path in files}
    )
    for version in (1, 2):
        assert place.rows(FIGURES) == NIGHT_09
        assert json.loads(s3.files.cat_file(f"{place.url}/manifest"))["format_version"] == version
        place("vacuum")


@pytest.mark.parametrize("ignored", ["If-Match", "If-None-Match"])
def test_a_server_that_ignores_a_condition_is_refused(place, s3, ignored):
    def answer(request):
        if request.command == "PUT" and ignored in request.headers:
            s3.files.pipe(request.path.replace("%20", " "), request.body)
            return 200, {"ETag": '"any"'}, b""
        return forwarded(request, s3.port)

    with serving(answer) as address:
        assert "ignores conditional writes" in place("ingest", place.log("a", 1), via=address, status=2).err
    assert not s3.files.exists(f"{place.url}/manifest")


def test_a_wrong_place_is_named(place, s3):
    s3.files.pipe(f"{place.url}/weights.bin", b"1")
    assert "holds other files" in place("ingest", place.log("a", 1), status=2).err
    assert len(s3.files.find(place.url)) == 1
    place.url = "s3://misspelt/store"
    assert "no such bucket" in place("runs", status=2).err


def test_gs_against_a_mock_of_the_json_interface(tmp_path):
    with serving(MockGcs()) as address:
        place = Place("gs://profiles/store", tmp_path, gcs_settings(address))
        race(place, 4, 1)
        place("remove", "w[0-2]*")
        place.vacuum_a_day_later()
        assert place.rows() == [("w3-0", 31)]
        place.url = "gs://misspelt/store"
        assert "no such bucket" in place("runs", status=2).err
