"""The tables of `key_averages()` and `nsys stats`."""

import json
import re

import pytest

import profdb
from tests.builders import MS, OTHER_TOOLS, US

LOG = (OTHER_TOOLS / "key-averages" / "job.log").read_text()
STATS, STATS_CSV = (
    next(OTHER_TOOLS.glob(f"*{kind}/*")).read_text() for kind in ("nsys-stats", "nsys-stats-csv")
)
DEVICE_OPS = "select op, occurrences, self_time_ps from op_metrics where side = 'device' order by 3 desc"
KERNELS = "select sum(occurrences), sum(self_time_ps) // 1000000 from op_metrics"


def table(device, entries, host_ms=10, device_ms=8):
    """Each entry has a name, and its own milliseconds on the host and on the device."""
    titles = ["Self CPU %", "Self CPU", "CPU total %", "CPU total", "CPU time avg"]
    titles += [f"Self {device}", f"Self {device} %", f"{device} total", f"{device} time avg", "# of Calls"]
    lines = [f"{'Name':>40}  " + "  ".join(f"{title:>12}" for title in titles)]
    for name, on_host, on_device in entries:
        host, own = f"{on_host:.3f}ms" if on_host else "0.000us", f"{on_device:.3f}ms"
        cells = ["1.00%", host, "1.00%", host, host, own, "1.00%", own, own, "2"]
        lines.append(f"{name:>40}  " + "  ".join(f"{cell:>12}" for cell in cells))
    footer = f"Self CPU time total: {host_ms:.3f}ms\nSelf {device} time total: {device_ms:.3f}ms\n"
    return "\n".join(("-" * 180, *lines, "-" * 180, footer))


ENTRIES = [
    ("aten::mm", 4, 5),
    ("ampere_sgemm_128x64_nn", 0, 5),
    ("aten::add", 6, 2),
    ("void add_kernel<4...", 0, 2),
]


@pytest.mark.parametrize(("title", "device"), [("CUDA", "GPU"), ("XPU", "XPU")])
def test_an_op_and_its_kernels_count_once_and_unlisted_time_is_other(load, rows, title, device):
    load(table(title, ENTRIES), "job.out")
    assert rows(DEVICE_OPS) == [("aten::mm", 2, 5 * MS), ("aten::add", 2, 2 * MS), ("(other)", None, MS)]
    assert rows("select distinct device from op_metrics where side = 'device'") == [(device,)]


def test_a_table_of_mostly_kernels_gives_the_kernels(load, rows):
    load(table("CUDA", [("aten::add", 10, 1), ("triton_poi_fused_0", 0, 7), ("add_kernel", 0, 1)]), "job.out")
    assert rows(DEVICE_OPS) == [("triton_poi_fused_0", 2, 7 * MS), ("add_kernel", 2, MS)]


def test_one_capture_sorted_twice_counts_once_and_ranks_that_print_at_once_stay_apart(load, rows):
    first, second = (table("CUDA", ENTRIES[::order]).splitlines(keepends=True) for order in (1, -1))
    other = table("CUDA", [("aten::mm", 9, 3)] * 4, 36, 12).splitlines(keepends=True)
    mixed = [
        f"[rank{rank}]: {line}" for pair in zip(first, other, strict=True) for rank, line in enumerate(pair)
    ]
    load("".join(mixed + [f"[rank0]: {line}" for line in second]), "job.out")
    totals = "select host, sum(self_time_ps) from op_metrics where side = 'device' group by 1 order by 1"
    assert rows(totals) == [("rank 0", 8 * MS), ("rank 1", 12 * MS)]


def test_a_real_table_gives_its_total_shapes_flops_and_memory(load, rows):
    load(LOG, "job.log")
    total_ms = float(re.search(r"time total: ([\d.]+)ms", LOG)[1])
    assert rows("select sum(self_time_ps) from op_metrics") == [(round(total_ms * MS),)]
    assert rows("select calls, flops from op_shapes where shapes = '[512] [128,256] [256,512]'") == [
        (3, 3 * 2 * 128 * 256 * 512)
    ]
    assert rows("select residual_bytes from stored.op_metrics where op = 'aten::gelu'") == [
        (3 * 128 * 512 * 4,)
    ]


def test_a_table_in_a_notebook_keeps_its_total(load, rows):
    load(LOG, "job.log", run="log")
    load(json.dumps({"outputs": LOG.splitlines(keepends=True)}, indent=1), "run.ipynb", reader="key-averages")
    log, notebook = rows(
        "select list((op, self_time_ps) order by op, self_time_ps) from op_metrics group by run"
    )
    assert log == notebook


@pytest.mark.parametrize("content", [STATS, STATS_CSV], ids=["text", "csv"])
def test_a_prefix_can_end_in_a_bar_as_docker_compose_writes_it(load, rows, content):
    load(content, "job.log", run="plain")
    load("".join(f"trainer-1  | {line}" for line in content.splitlines(keepends=True)), "job.log")
    plain, prefixed = rows("select list((op, self_time_ps) order by op) from op_metrics group by run")
    assert plain == prefixed


def test_a_table_from_before_2020_gives_host_times_and_says_what_it_leaves_out(load, rows):
    titles = "Name  Self CPU total %  Self CPU total  CPU total %  CPU total  CPU time avg  CUDA total %  CUDA total"
    row = "mm    100.00%  4.000ms  100.00%  4.000ms  2.000ms  100.00%  9.000ms  4.500ms  2"
    load(f"{titles}  CUDA time avg  Number of Calls\n{row}\nSelf CPU time total: 4.000ms\n", "job.out")
    assert rows("select side, op, self_time_ps from op_metrics") == [("host", "mm", 4 * MS)]
    assert rows("select code from problems") == [("skipped",)]


def test_a_cut_table_says_so_and_a_wrapped_one_is_refused(load, rows):
    load(LOG[: LOG.index("aten::pow")], "job.log")
    assert ("cut",) in rows("select code from problems")
    with pytest.raises(profdb.IngestError, match="cut or wrapped"):
        load("\n".join(line[:100] for line in LOG.splitlines()), "job.log", "wrapped")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("stats.txt", STATS),
        ("stats.csv", STATS_CSV),
        ("twice.log", STATS + "\n" + STATS),
        ("german.txt", STATS.translate(str.maketrans(",.", ".,"))),
        ("old.txt", STATS.replace("Time (%)", "Time(%) ").replace("Avg (ns)", " Average")),
        ("micro.csv", re.sub(r"(?m)^([\d.]+),(\d+)000,", r"\1,\2.0,", STATS_CSV).replace("(ns)", "(us)")),
    ],
)
def test_a_kernel_summary_gives_its_totals(load, rows, name, content):
    load(content, name)
    assert rows(KERNELS) == [(24, 4200)]


@pytest.mark.parametrize("copies", [("Count", "Operation"), ("Operations", "Name")], ids=["2024", "2020"])
def test_copies_and_calls_are_kept_apart_and_ranges_are_no_work(load, rows, copies):
    def summary(counted, named, name):
        return f"Time (%),Total Time (ns),{counted},Avg (ns),{named}\n100.0,7000,7,1000.0,{name}\n\n"

    others = [(*copies, "[CUDA memcpy Host-to-Device]"), ("Num Calls", "Name", "cudaMalloc")]
    load(
        STATS_CSV
        + "".join(
            summary(*each)
            for each in [*others, ("Instances", "Range", ":forward"), ("Instances", "Name", "MPI_Send")]
        ),
        "all.csv",
    )
    assert rows("select side, op, self_time_ps from op_metrics where occurrences = 7 order by 1") == [
        ("device", "Memcpy HtoD", 7 * US),
        ("host", "cudaMalloc", 7 * US),
    ]


def test_a_summary_that_lacks_rows_says_so(load, rows):
    load("".join(STATS_CSV.splitlines(keepends=True)[:2]), "stats.csv")
    assert rows("select code from problems") == [("cut",)]


def summary(*lines):
    return "\n".join(["Time (%);Total Time (ms);Instances;Avg (ms);Name", *lines, ""])


@pytest.mark.parametrize(
    ("lines", "gemm_ms"),
    [
        (("60;3,125;12;1;gemm", "39,9;2,078;6;1;norm"), 3.125),
        (("60;3,125;12;0,260;gemm", "40;2,078;6;1;norm"), 3.125),
        (("60;3.125;12;1;gemm", "40;2.078,5;6;1;norm"), 3125),
        (("60;3,125;12;260.42;gemm", "40;2,078;6;1;norm"), 3125),
        (("60;3,125;1.200;1;gemm", "40;2,078;6;1;norm"), 3.125),
    ],
)
def test_a_file_has_one_decimal_mark(load, rows, lines, gemm_ms):
    load(summary(*lines), "kernels.csv")
    assert rows("select self_time_ps from op_metrics where op = 'gemm'") == [(gemm_ms * MS,)]


def test_a_file_that_does_not_show_its_decimal_mark_is_refused(load):
    with pytest.raises(profdb.IngestError, match="decimal mark"):
        load(summary("60;3,125;12;1;gemm", "40;2,078;6;1;norm"), "kernels.csv")
