"""A synthetic Nsight Systems export of five million kernels, beside reading their rows with `sqlite3`."""

import shutil
import sqlite3
import sys
from contextlib import closing

from tests.benchmarks.measuring import medians, show
from tests.benchmarks.peers import ingest
from tests.builders import OTHER_TOOLS

KERNELS = 5_000_000
# An export's kernel table has these too.
_UNREAD = (
    "contextId mangledName launchType cacheConfig registersPerThread staticSharedMemory dynamicSharedMemory "
    "localMemoryPerThread localMemoryTotal gridId sharedMemoryExecuted"
)
# Each kernel has one block, and a grid that follows the size of the step's batch.
_DIMENSIONS = {"gridX": "1 + n / 5000 % 20", "gridY": "1 + n % 3", "gridZ": "1"}
_DIMENSIONS |= {"blockX": "32 << n % 4", "blockY": "1", "blockZ": "1"}


def write_export(path, kernels, with_launches):
    """Steps of 5,000 kernels with 300 names, each of which has a launch if asked."""
    shutil.copy(OTHER_TOOLS / "synthetic-nsight" / "report.sqlite", path)
    count = f"with recursive numbers (n) as (select 0 union all select n + 1 from numbers limit {kernels})"
    process = 1 << 48 | 41 << 24
    more = _DIMENSIONS | {name: f"n % {7 * at + 2}" for at, name in enumerate(_UNREAD.split())}
    script = [
        *(f"delete from {table}" for table in ("NVTX_EVENTS", "CUPTI_ACTIVITY_KIND_MEMCPY")),
        *(f"delete from CUPTI_ACTIVITY_KIND_{kind}" for kind in ("KERNEL", "RUNTIME")),
        *(f"alter table CUPTI_ACTIVITY_KIND_KERNEL add column {name}" for name in more),
        f"{count} insert into StringIds select 100 + n, 'void kernel_' || n || '<float>(int)' from numbers limit 300",
        f"""{count} insert into CUPTI_ACTIVITY_KIND_KERNEL
            select 20000 * n + 9000, 20000 * n + 12000 + n * 7919 % 16000, 0, 7, {process}, n + 1, 100 + n % 300,
                100 + n % 300, {", ".join(more.values())}
            from numbers""",
    ]
    if with_launches:
        script += [
            f"""{count} insert into CUPTI_ACTIVITY_KIND_RUNTIME
                select 20000 * n + 1000, 20000 * n + 5000, {process + 1}, n + 1,
                    (select id from StringIds where value like 'cudaLaunch%')
                from numbers""",
            f"""{count} insert into NVTX_EVENTS
                select 100000000 * n, 100000000 * (n + 1), 59, {process + 1}, 'step ' || n, null
                from numbers limit {kernels // 5000}""",
        ]
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            "pragma page_size = 4096; vacuum; pragma journal_mode = off;" + ";".join(script)
        )
    return path


def large_export(folder):
    store = folder / "store"
    for what, with_launches in (
        ("5 million kernels in an Nsight export", False),
        ("The same with their launches", True),
    ):
        path = write_export(folder / "report.sqlite", KERNELS, with_launches)
        rows = f"sqlite3.connect('{path}').execute('select * from CUPTI_ACTIVITY_KIND_KERNEL')"
        peer = [sys.executable, "-c", f"import sqlite3\nfor _ in {rows}: pass"]
        ours, theirs = medians(ingest(path, store), peer, rounds=3, fresh=[store])
        show(what, ours, "`sqlite3` over its kernel rows", theirs)
