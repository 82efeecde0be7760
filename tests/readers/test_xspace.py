import gzip

import pytest

import profdb
from profdb.io import paging
from profdb.io.source import Source
from profdb.readers.shared.proto import message_class
from profdb.readers.xspace import batches, events
from tests.builders import SAMPLES, US
from tests.builders.xspace import Space, tpu_steps

NAME = "host0.xplane.pb"


def test_a_tpu_loop_keeps_only_its_own_time(load, rows):
    space = Space()
    tpu = space.plane("/device:TPU:0", peak_teraflops_per_second=1.0)
    tpu.define("while.1", hlo_category="while", program_id=1, symbol_id=1)
    scope = "jit(f)/transpose(jvp(block_1))/mlp/dot_general:"
    tpu.define("fusion.2", hlo_category="convolution", program_id=1, symbol_id=2, flops=20, tf_op=scope)
    tpu.event("XLA Ops", "while.1", 0, 100)
    for start in (10, 50):
        tpu.event("XLA Ops", "fusion.2", start, 30)
        tpu.event("Framework Ops", "dot_general", start, 30)
    load(space.bytes(), NAME)
    assert rows("select op, occurrences, self_time_ps, flops, layer, phase from op_metrics order by 1") == [
        ("fusion.2", 2, 60, 40, "block_1/mlp", "backward"),
        ("while.1", 1, 40, None, None, None),
    ]
    assert rows("select busy_ps, flops_utilization from utilization") == [(100, 0.4)]
    assert rows("select count(*) from events") == [(5,)]


def test_an_instructions_flops_count_once_however_many_kernels_it_runs(load, rows):
    hlo = message_class("hlo.HloProto")()
    hlo.hlo_module.name = "jit_f"
    computation = hlo.hlo_module.computations.add(id=1, root_id=3)
    for number, (name, opcode, shape) in enumerate(
        [("a", "parameter", [2, 3]), ("b", "parameter", [3, 5])], 1
    ):
        computation.instructions.add(
            id=number, name=name, opcode=opcode, shape={"element_type": 11, "dimensions": shape}
        )
    computation.instructions.add(
        id=3,
        name="dot.3",
        opcode="dot",
        operand_ids=[1, 2],
        shape={"element_type": 11, "dimensions": [2, 5]},
        dot_dimension_numbers={"lhs_contracting_dimensions": [1]},
        metadata={"op_name": "jit(f)/head/dot_general", "source_file": "model.py", "source_line": 12},
    )
    space = Space()
    space.plane("/host:metadata").define("jit_f(4)", 4, **{"Hlo Proto": hlo.SerializeToString()})
    gpu = space.plane("/device:GPU:0")
    for start in (0, 100):
        for offset, name in ((0, "split"), (10, "gemm")):
            gpu.event(
                "Stream #1",
                name,
                start + offset,
                5 + offset,
                hlo_op="dot.3",
                hlo_module="jit_f",
                program_id=4,
            )
    load(space.bytes(), NAME)
    assert rows(
        "select op, layer, source_line, sum(flops), sum(self_time_ps) from op_metrics group by all"
    ) == [("dot.3", "head", "model.py:12", 120, 40)]


def test_kernels_take_the_step_of_their_launch_and_the_host_is_ahead(load, rows):
    space = Space()
    host, gpu = space.plane("/host:CPU"), space.plane("/device:GPU:0")
    for step in range(3):
        host.event("python", "train", 100 * step * US, 100 * US, step_num=step + 10)
        host.event("python", "IteratorGetNext:IteratorGetNext", 100 * step * US, 7 * US)
        host.event("python", "gemm", (100 * step + 20) * US, US, correlation_id=step + 1)
        gpu.event(
            "Stream #1",
            "gemm",
            (100 * step + 150) * US,
            90 * US,
            correlation_id=step + 1,
            tf_op="fc/MatMul:MatMul",
        )
    load(space.bytes(), NAME)
    assert rows("select step, duration_ps, input_wait_ps from steps order by 1") == [
        (step, 90 * US, 7 * US) for step in (10, 11, 12)
    ]
    assert rows("select max(step_diff) from host_op_step_diffs where stage = 'launch'") == [(2,)]


def test_steps_come_from_the_main_program_where_none_are_marked(load, rows):
    space = Space()
    tpu = space.plane("/device:TPU:0")
    for start in (0, 100, 200):
        tpu.event("XLA Modules", "jit_step(1)", start, 80)
        tpu.event("XLA Ops", "fusion", start, 80)
    load(space.bytes(), NAME)
    assert rows("select steps, step_time_ps, (select code from problems) from runs") == [
        (3, 100, "steps_inferred")
    ]


@pytest.mark.parametrize("batch_events", [1, 100])
def test_allocations_pair_with_frees(load, rows, monkeypatch, batch_events):
    monkeypatch.setattr(batches, "_BATCH_EVENTS", batch_events)
    space = Space()
    host = space.plane("/host:CPU")
    history = [("MemoryAllocation", 1, 700), ("MemoryAllocation", 2, 900), ("MemoryDeallocation", 1, 700)]
    for time, (name, address, in_use) in enumerate(history):
        sizes = {"bytes_allocated": in_use, "requested_bytes": 190, "allocation_bytes": 200}
        host.event(
            "t", name, time, 0, addr=address, allocator_name="GPU_0_bfc", tf_op=f"l{address}/Relu", **sizes
        )
    load(space.bytes(), NAME)
    assert rows("select layer, time_ps, freed_ps from allocations order by 2") == [
        ("l1", 0, 2),
        ("l2", 1, None),
    ]
    assert rows("select op, held_bytes from peak_holders order by 1") == [
        *(("(before the capture)", 500), ("l1/Relu", 200), ("l2/Relu", 200))
    ]


def test_derived_files_count_once_and_hosts_add_up(load, rows):
    def host(name):
        space = Space(name)
        space.plane("/host:CPU").event("t", "a/MatMul:MatMul", 0, 5 * US + len(name))
        return space.bytes()

    derived = '{"traceEvents": [{"ph": "X", "name": "a/MatMul:MatMul", "ts": 0, "dur": 5}]}'
    load(
        {
            "a.xplane.pb": host("a"),
            "bb.xplane.pb": host("bb"),
            "a.trace.json.gz": derived,
            "a.kernel_stats.pb": "",
        }
    )
    assert rows("select host, self_time_ps from op_metrics order by 1") == [
        ("a", 5 * US + 1),
        ("bb", 5 * US + 2),
    ]


def test_the_tracers_errors_become_problems(load, rows):
    space = Space()
    space.plane("/host:CPU").event("t", "work", 0, 5)
    space.message.warnings.append(b"Dropped 12 events")
    load(space.bytes(), NAME)
    assert rows("select code, message like '%Dropped 12%' from problems where severity = 'warning'") == [
        ("tracer_warning", True),
        ("lost_kernels", False),
    ]


def test_the_way_of_a_huge_capture_stores_the_same(load, rows, monkeypatch):
    [capture] = (SAMPLES / "tensorflow").rglob("*.xplane.pb")
    load(capture.read_bytes(), NAME, "whole")
    monkeypatch.setattr(batches, "_BATCH_EVENTS", 97)
    monkeypatch.setattr(events, "_SPILLED_FROM_BYTES", 0)
    monkeypatch.setattr(paging, "LONG", 20)
    monkeypatch.setattr(Source, "is_small", False)
    load(capture.read_bytes(), NAME, "batched")
    load(gzip.compress(capture.read_bytes()), f"{NAME}.gz", "packed")
    for view in ("events", "op_metrics", "steps"):
        whole, batched, packed = (
            rows(
                f"select columns(lambda c: c not in ('run', 'source')) from {view} where run = '{run}' order by all"
            )
            for run in ("whole", "batched", "packed")
        )
        assert whole and whole == batched == packed, view


def test_a_stat_without_a_value_names_nothing(load, rows):
    space = Space()
    gpu = space.plane("/device:GPU:0")
    gpu.event("Stream #1", "gemm", 0, 5, tf_op="")
    gpu.message.lines[0].events[0].stats[0].ClearField("value")
    load(space.bytes(), NAME)
    assert rows("select op from op_metrics") == [("gemm",)]


def crowded(stats):
    space = Space()
    space.plane("/host:CPU").event("t", "work", 0, 5, **{f"s{number}": number for number in range(stats)})
    return space.bytes()


def test_an_event_keeps_all_its_stats_up_to_the_limit(load, rows):
    load(crowded(2000), NAME)
    assert rows("select len(json_keys(args)), args ->> 's1999' from events") == [(2000, "1999")]


WHOLE = tpu_steps({"fusion.1": ("jit(f)/a/dot", 1000 * US)}, steps=20)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (NAME, b"", "empty.*2 GB"),
        (NAME, WHOLE[:-30], "cut short"),
        (NAME, WHOLE.decode(errors="replace").encode(), "handled as text"),
        (NAME, WHOLE.decode("latin-1").encode(), "handled as text"),
        (NAME, WHOLE.replace(b"\n", b"\r\n"), "handled as text"),
        (NAME, b"version https://git-lfs.example/spec/v1\nsize 12\n", "text that starts with 'version"),
        ("host0.xplane.riegeli", b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f" + bytes(60), "Riegeli"),
        (NAME, crowded(2001), "more than 2,000 stats"),
    ],
    ids=["empty", "cut", "mangled", "recoded", "crlf", "pointer", "riegeli", "crowded"],
)
def test_a_bad_file_is_refused_with_its_cause(load, db, name, content, cause):
    with pytest.raises(profdb.IngestError, match=f"{name}.*{cause}"):
        load(content, name)
    assert len(db.runs()) == 0
