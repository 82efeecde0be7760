import json

import pytest

import profdb
from tests.builders import MS, SAMPLES, US

OUTPUTS = """SrcNode net/fc/MatMul 2
Output 1 100 256 GPU_0_bfc 1540000000000010
Output 0 8 0  1540000000000010
SrcNode NoOp 0
SrcNode train/gradients/net/fc/MatMul_grad/MatMul 1
Output 0 1000 1024 GPU_0_bfc 1540000000000030
"""
OP_VIEW = """node name | requested bytes | total execution time | accelerator execution time | cpu execution time | op occurrence (run|defined)
MatMul   8.00MB (100.00%, 80.00%),   3.00ms (100.00%, 75.00%),   2.00ms (100.00%, 100.00%),   1.00ms (100.00%, 50.00%),   4|6
Relu   2.00MB (20.00%, 20.00%),   1.00ms (25.00%, 25.00%),   0us (0.00%, 0.00%),   1.00ms (50.00%, 50.00%),   2|2
"""  # noqa: E501


def test_an_allocation_log_with_its_node_times(load, rows, db):
    load({"gpu_0_outputs.txt": OUTPUTS, "gpu_0_stream_all_nodetime.txt": "net/fc/MatMul 10 25\n"})
    assert rows(
        "select layer, phase, slot, requested_bytes, allocator, time_ps from allocations order by 4"
    ) == [
        ("net/fc", "forward", 0, 8, None, 0),
        ("net/fc", "forward", 1, 100, "GPU_0_bfc", 0),
        ("net/fc", "backward", 0, 1000, "GPU_0_bfc", 20 * US),
    ]
    assert rows("select device, side, self_time_ps from op_metrics") == [("GPU:0", "device", 15 * US)]
    assert db.report("allocator-waste").column("wasted_bytes") == [180]
    assert rows("from memory_peaks") == []


def test_a_garbled_log_names_its_line(load):
    with pytest.raises(profdb.IngestError, match=r"outputs\.txt.*line 6.*no whole number"):
        load(OUTPUTS.replace("1000 1024", "1x00 1024"), "outputs.txt")


def test_a_cut_log_keeps_its_whole_records(load, rows):
    load(OUTPUTS[:-32], "outputs.txt")
    assert rows("select count(*), (select code from problems) from allocations") == [(2, "cut")]


def test_tfprof_reports_of_one_view_add_up(load, rows):
    load(f"step 1\n{OP_VIEW}\nloss = 3\n{OP_VIEW.replace('4|6', '5|6')}\n", "train.log")
    sql = "select side, self_time_ps, requested_bytes, occurrences from op_metrics where op_type = 'MatMul' order by 1"
    assert rows(sql) == [("device", 4 * MS, 16_000_000, 9), ("host", 2 * MS, None, 9)]


def test_the_forms_of_one_step_agree_and_count_once(db, rows):
    db.ingest([SAMPLES / "step-stats", *(SAMPLES / "step-stats").iterdir(), SAMPLES / "allocation-log"])
    timeline = json.loads((SAMPLES / "step-stats" / "timeline.json").read_text())["traceEvents"]
    expected = sum(event["dur"] for event in timeline if event["ph"] == "X") * US
    assert (
        rows("select sum(self_time_ps) from op_metrics group by run")
        == [(pytest.approx(expected, rel=0.01),)] * 4
    )


@pytest.mark.parametrize("streams", [("stream:all", "memcpy", "stream:7"), ("stream:all",)])
def test_gpu_streams_count_once(load, rows, streams):
    def device(name, node, duration):
        times = f"all_start_micros: 1500000000000000 all_end_rel_micros: {duration}"
        return f'dev_stats {{ device: "{name}" node_stats {{ node_name: "{node}" {times} }} }}\n'

    text = device("/job:localhost/device:GPU:0", "fc/MatMul", 3)
    load(
        text + "".join(device(f"/device:GPU:0/{each}", "fc/MatMul:MatMul", 40) for each in streams),
        "stats.txt",
    )
    assert rows("select side, self_time_ps from op_metrics order by 1") == [
        ("device", 40 * US),
        ("host", 3 * US),
    ]
