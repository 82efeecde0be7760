import sys

import pytest

import profdb
from profdb.model.schema import TABLES
from tests.builders import SAMPLES
from tests.conftest import COMMAND
from tests.slow import free_port, running
from tests.store.test_crashes import many_runs, wait_for

pytestmark = pytest.mark.slow


def test_a_cluster_that_loses_a_worker_gives_the_local_rows(db, tmp_path):
    import distributed

    runs, port = [*many_runs(tmp_path / "in", 40), *SAMPLES.iterdir()], free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [sys.executable, "-m", "dask", "worker", address, "--nthreads", 1, "--no-nanny", *local]
    with (
        running(sys.executable, "-m", "dask", "scheduler", "--port", port, *local),
        running(*worker) as doomed,
        running(*worker),
        distributed.Client(address, timeout=120) as client,
    ):
        client.wait_for_workers(2)
        with running(*COMMAND, "ingest", *runs, "--store", db.path, "--scheduler", address) as ingest:
            wait_for(lambda: any(db.path.glob("events/*")) and all(client.processing().values()))
            doomed.kill()
            assert ingest.wait(200) == 0
    expected = profdb.open(tmp_path / "local")
    expected.ingest(runs, jobs=1)
    for view in [*TABLES.keys() - {"device_time"}, "findings"]:
        assert db.query(f"from {view} order by all").rows == expected.query(f"from {view} order by all").rows


def test_spark_reads_the_tables(samples, tmp_path, monkeypatch):
    from pyspark.sql import SparkSession

    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:
        for table in ("op_metrics", "events"):
            frame = spark.read.parquet(str(samples.path / table))
            sums = frame.groupBy("run").sum("self_time_ps").collect()
            expected = samples.query(f"select run, sum(self_time_ps) from {table} group by run").rows
            assert sorted(map(tuple, sums)) == sorted(expected)
            assert len(frame.first()) == len(frame.columns)
