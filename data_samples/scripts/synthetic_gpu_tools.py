"""Write one made-up capture as each GPU vendor's tools would: synthetic_gpu_tools.py FOLDER.

Each of two processes runs three steps of 1,000 µs on a GPU of its own. The tables have only the columns that matter.
"""

import csv
import json
import sqlite3
import sys
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

US, STEPS, PROCESSES = 1000, 3, (41, 42)
GEMM, ADD = "ampere_sgemm_128x64_tn", "void at::native::elementwise_kernel<128, 2>(int, float)"
REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096>)"


class Launch(NamedTuple):
    thread: int
    call: int
    name: str
    start: int
    end: int
    link: int


def ranges():
    """Each one's thread, name, start and end. Autograd has a thread of its own."""
    for step in range(STEPS):
        at = 1000 * (step + 1)
        for thread, name, start, end in (
            (1, f"step {step + 5}", 0, 1000),
            (1, "load_batch", 0, 100),
            (1, "forward", 100, 200),
            (1, "encoder", 110, 190),
            (1, f"aten::mm, seq = {step}, op_id = 1, sizes = [[500, 200], [200, 500]]", 120, 140),
            (1, "backward", 200, 300),
            (2, f"MmBackward0, seq = {step}, op_id = 2", 210, 230),
            (1, "Optimizer.step#SGD.step", 400, 450),
        ):
            yield thread, name, (at + start) * US, (at + end) * US


def launches(gpu):
    """The second GPU's backward product is 100 µs slower, so the first waits in the all-reduce."""
    for step in range(STEPS):
        at, late = 1000 * (step + 1), 100 * gpu
        work = ((1, 125, GEMM, 150, 350), (2, 215, GEMM, 350, 600 + late), (2, 250, REDUCE, 600 + late, 800))
        for number, (thread, call, name, start, end) in enumerate((*work, (1, 410, ADD, 800, 850)), 1):
            yield Launch(
                thread, (at + call) * US, name, (at + start) * US, (at + end) * US, 10 * step + number
            )


def path_of(name):
    path = Path(sys.argv[1], name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path


@contextmanager
def database(name):
    """Yields the tables to fill with rows, a function that numbers strings, and those strings."""
    tables, strings = defaultdict(list), {}
    yield tables, lambda text: strings.setdefault(text, len(strings) + 1), strings
    with closing(sqlite3.connect(path_of(name))) as connection, connection:
        connection.execute("pragma page_size = 512")
        for table, rows in tables.items():
            columns = [f'"{column}"' + " integer primary key" * (column == "id") for column in rows[0]]
            connection.execute(f"create table {table} ({', '.join(columns)})")
            marks = ", ".join("?" * len(columns))
            connection.executemany(f"insert into {table} values ({marks})", [[*row.values()] for row in rows])


def nsight():
    with database("synthetic-nsight/report.sqlite") as (tables, id_of, strings):
        for gpu, pid in enumerate(PROCESSES):
            process = 1 << 48 | pid << 24
            place = {"deviceId": gpu, "streamId": 7, "globalPid": process}
            for thread, call, name, start, end, link in launches(gpu):
                tables["CUPTI_ACTIVITY_KIND_KERNEL"].append(
                    dict(
                        start=start,
                        end=end,
                        **place,
                        correlationId=link,
                        demangledName=id_of(name),
                        shortName=1,
                    )
                )
                by = {
                    "globalTid": process | thread,
                    "correlationId": link,
                    "nameId": id_of("cudaLaunchKernel_v7000"),
                }
                tables["CUPTI_ACTIVITY_KIND_RUNTIME"].append(dict(start=call, end=call + 5 * US, **by))
            for thread, name, start, end in ranges():
                # A registered name is an id, and any other stands in its row.
                text = (
                    {"text": None, "textId": id_of(name)}
                    if name == "encoder"
                    else {"text": name, "textId": None}
                )
                tables["NVTX_EVENTS"].append(
                    dict(start=start, end=end, eventType=59, globalTid=process | thread, **text)
                )
            tables["CUPTI_ACTIVITY_KIND_MEMCPY"].append(
                dict(
                    start=500 * US, end=530 * US, **place, correlationId=99, copyKind=1, srcKind=0, dstKind=2
                )
            )
            tables["TARGET_INFO_GPU"].append(
                {"id": gpu, "name": "NVIDIA A100-SXM4-80GB", "totalMemory": 85 * 10**9}
            )
        tables["TARGET_INFO_SESSION_START_TIME"].append({"utcEpochNs": 1_770_000_000 * 10**9})
        tables["StringIds"] = [{"id": key, "value": text} for text, key in strings.items()]


def nsys_stats():
    times = defaultdict(list)
    for gpu in range(len(PROCESSES)):
        for launch in launches(gpu):
            times[launch.name].append(launch.end - launch.start)
    total = sum(map(sum, times.values()))
    titles = ["Time (%)", "Total Time (ns)", "Instances", "Avg (ns)", "Min (ns)", "Max (ns)", "Name"]
    rows = [
        [
            f"{100 * sum(its) / total:.1f}",
            sum(its),
            len(its),
            round(sum(its) / len(its), 1),
            min(its),
            max(its),
            name,
        ]
        for name, its in times.items()
    ]
    with path_of("synthetic-nsys-stats-csv/report_cuda_gpu_kern_sum.csv").open("w") as file:
        csv.writer(file, lineterminator="\n").writerows([titles, *rows])
    lines = [" " + "  ".join(titles), " " + "  ".join("-" * len(title) for title in titles)]
    for *numbers, name in rows:
        cells = (
            f"{cell if isinstance(cell, str) else f'{cell:,}':>{len(t)}}"
            for cell, t in zip(numbers, titles, strict=False)
        )
        lines.append(f" {'  '.join(cells)}  {name}")
    heading = " ** CUDA GPU Kernel Summary (cuda_gpu_kern_sum):\n\n"
    path_of("synthetic-nsys-stats/stats.txt").write_text(heading + "\n".join(lines) + "\n")


def rocpd():
    with database("synthetic-rocpd/41_results.db") as (tables, id_of, strings):

        def add(table, **row):
            rows = tables[f"rocpd_{table}_0a1b"]
            rows.append(dict(id=len(rows) + 1, **row))
            return len(rows)

        add("info_node", hostname="node")
        add("info_process", nid=1, pid=41)
        add("info_agent", type="GPU", type_index=0, product_name="AMD Instinct MI300X")
        symbols = {name: add("info_kernel_symbol", display_name=name) for name in (GEMM, REDUCE, ADD)}
        for thread in (1, 2):
            add("info_thread", tid=thread)
        for thread, call, name, start, end, link in launches(0):
            event = {"event_id": add("event", stack_id=link, extdata="{}"), "pid": 1}
            add(
                "kernel_dispatch",
                **event,
                start=start,
                end=end,
                agent_id=1,
                queue_id=1,
                kernel_id=symbols[name],
            )
            add(
                "region", **event, start=call, end=call + 5 * US, tid=thread, name_id=id_of("hipLaunchKernel")
            )
        for thread, name, start, end in ranges():
            event = {"event_id": add("event", stack_id=0, extdata=json.dumps({"message": name})), "pid": 1}
            add("region", **event, start=start, end=end, tid=thread, name_id=id_of("roctxThreadRangeA"))
        for text in strings:
            add("string", string=text)


def rocprof_json():
    def record(thread, start, end, link, **more):
        times = {"start_timestamp": start, "end_timestamp": end}
        return dict(thread_id=thread, correlation_id={"internal": link}, **times, **more)

    names, marks, work = [GEMM, REDUCE, ADD], dict(enumerate(ranges(), 100)), list(launches(0))
    place = {"agent_id": {"handle": 9}, "queue_id": {"handle": 1}}
    results = {
        "metadata": {"pid": 41, "node": {"hostname": "node"}},
        "agents": [
            {"id": {"handle": 8}, "type": 1},
            {"id": {"handle": 9}, "type": 2, "product_name": "AMD Instinct MI300X"},
        ],
        "kernel_symbols": [
            {"kernel_id": key, "formatted_kernel_name": name} for key, name in enumerate(names)
        ],
        "strings": {
            "buffer_records": [{"operations": ["hipLaunchKernel"]}, {"operations": ["roctxThreadRangeA"]}],
            "marker_api": [{"key": key, "value": name} for key, (_, name, _, _) in marks.items()],
        },
        "buffer_records": {
            "kernel_dispatch": [
                record(
                    each.thread,
                    each.start,
                    each.end,
                    each.link,
                    dispatch_info=place | {"kernel_id": names.index(each.name)},
                )
                for each in work
            ],
            "hip_api": [record(each.thread, each.call, each.call + 5 * US, each.link) for each in work],
            "marker_api": [
                record(thread, start, end, key, kind=1) for key, (thread, _, start, end) in marks.items()
            ],
        },
    }
    path_of("synthetic-rocprof-json/41_results.json").write_text(
        json.dumps({"rocprofiler-sdk-tool": [results]}) + "\n"
    )


def rocprof_csv():
    titles = ["Kind", "Agent_Id", "Queue_Id", "Thread_Id", "Kernel_Name", "Correlation_Id"]
    rows = [
        ["KERNEL_DISPATCH", "Agent 0", 1, each.thread, each.name, each.link, each.start, each.end]
        for each in launches(0)
    ]
    with path_of("synthetic-rocprof-csv/41_kernel_trace.csv").open("w") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerows([[*titles, "Start_Timestamp", "End_Timestamp"], *rows])


for write in (nsight, nsys_stats, rocpd, rocprof_json, rocprof_csv):
    write()
