"""Steps, input and collectives, where they follow from links between an XSpace's threads and devices."""

import pytest

from tests.builders.xspace import Space

NAME = "host0.xplane.pb"


def fit(produced_at, waits):
    """An unmarked loop of period 100 that fetches each batch between its steps, as Keras does."""
    space = Space()
    host = space.plane("/host:CPU")
    for step in range(1, 6):
        now, (start, end) = 100 * step + 200, (100 * step + 200 + time for time in produced_at)
        host.event("python", "IteratorGetNextOp::DoCompute", now - waits - 1, waits)
        host.event("python", "PrefetchConsume", now - 3, 1, element_id=step)
        host.event("python", "FunctionRun", now, 20)
        host.event("python", "dense/MatMul:MatMul", now + 1, 10)
        host.event("prefetch", "PrefetchProduce", start, end - start, element_id=step)
        host.event("prefetch", "Iterator::Prefetch::Map", start, end - start - 1)
        host.event("prefetch", "InstantiatedCapturedFunction::Run", start + 1, end - start - 3, id=step)
        host.event("prefetch", "FunctionRun", start + 2, 1)
        host.event("pool", "ExecutorState::Process", start + 3, end - start - 6, id=step)
        host.event("pool", "PyFunc:PyFunc", start + 3, end - start - 7)
    return space.bytes()


@pytest.mark.parametrize(
    ("produced_at", "waits", "verdict"), [((-103, -4), 70, "starved"), ((-103, -90), 4, "runs ahead")]
)
def test_a_pipeline_is_ahead_only_if_its_elements_are_ready_early(
    load, db, rows, produced_at, waits, verdict
):
    load(fit(produced_at, waits), NAME)
    assert db.report("host-ops").column("verdict") == [verdict]
    assert rows("select step, duration_ps, input_wait_ps from steps order by 1") == [
        (step, 20, waits if step else 0) for step in range(5)
    ]
    assert rows("select phase from op_metrics where op = 'PyFunc'") == [("input",)]


def cpu_calls(calls):
    """Each call of a lambda has a start, and runs one op of a program from then until its end."""
    space = Space()
    host = space.plane("/host:CPU")
    for run, (start, program, end) in enumerate(calls):
        host.event("python", "PjitFunction(<lambda>)", start, 5)
        stats = {"hlo_op": "dot", "hlo_module": "jit__lambda", "program_id": program, "run_id": run}
        host.event(f"pool{run % 2}", "dot", start + 1, end - start - 1, **stats)
    return space, host


def test_another_function_of_the_same_name_is_no_step(load, rows):
    calls = [call for now in (0, 100, 200) for call in ((now, 1, now + 60), (now + 70, 2, now + 80))]
    load(cpu_calls(calls)[0].bytes(), NAME)
    assert rows("select steps, step_time_ps from runs") == [(3, 100)]


def test_a_wait_counts_once_where_steps_overlap(load, rows):
    space, host = cpu_calls([(now, 1, now + 190) for now in (0, 100, 200)])
    for now in (0, 100, 200):
        host.event("python", "load_batch", now + 10, 30)
    load(space.bytes(), NAME)
    assert rows("select duration_ps, input_wait_ps from steps") == [(190, 30)] * 3


def test_tpu_launches_link_by_run_id_beside_cpu_ops(load, rows):
    space = Space()
    tpu, host = space.plane("/device:TPU:0"), space.plane("/host:CPU")
    host.event("cpu", "add", 0, 5, hlo_op="add", run_id=99, device_ordinal=0)
    for run in range(3):
        host.event("main", "DoEnqueueProgram", 10 * run, 5, run_id=run, device_ordinal=0)
        tpu.event("XLA Modules", "jit_step(7)", 100 * run + 100, 90, run_id=run)
        tpu.event("XLA Ops", "fusion", 100 * run + 100, 90)
    load(space.bytes(), NAME)
    assert rows("select step_diff from host_op_step_diffs order by 1") == [(0,), (1,), (2,)]


@pytest.mark.parametrize(("has_span", "duration"), [(True, 100), (False, 30)])
def test_an_asynchronous_collective_counts_once(load, rows, has_span, duration):
    space = Space()
    tpu = space.plane("/device:TPU:0")
    for name, start, length in (("all-gather-start", 0, 1), ("fusion", 1, 69), ("all-gather-done", 70, 30)):
        tpu.define(f"{name}.1", hlo_category=name)
        tpu.event("XLA Ops", f"{name}.1", start, length)
    if has_span:
        tpu.event("Async XLA Ops", "all-gather-start.1", 0, 100)
    load(space.bytes(), NAME)
    assert rows("select collective, duration_ps from collectives") == [("all_gather", duration)]
