import json

import pytest
from google.protobuf import json_format, text_format

from profdb.readers.shared.proto import message_class
from tests.builders import MS, SAMPLES


def encoded(content, name, form):
    message = json_format.ParseDict(content, message_class(name)())
    snake_case = json_format.MessageToJson(message, preserving_proto_field_name=True)
    forms = {
        "pb": message.SerializeToString(),
        "pbtxt": text_format.MessageToString(message),
        "json": snake_case,
    }
    return forms[form]


every_form = pytest.mark.parametrize("form", ["pb", "pbtxt", "json"])


@every_form
def test_op_profile(load, rows, form):
    content = json.loads((SAMPLES / "synthetic-op-profile" / "op_profile.json").read_text())
    load(encoded(content, "op_profile.Profile", form), f"op_profile.{form}")
    sql = "select total_time_ps, flops_utilization from op_tree where tree = 'layer' and path = 'net/body'"
    assert rows(sql) == [(55 * MS, pytest.approx(2.002e12 / 61.5e12 / 0.055))]
    assert rows("select idle_ps, communication_ps from utilization") == [(10 * MS, 6 * MS)]
    assert rows("select peak_flops_per_s, peak_bytes_per_s from devices") == [pytest.approx((61.5e12, 450e9))]


def test_pruned_ops_leave_a_remainder_and_fused_ones_no_time(load, rows):
    fusion = {
        "name": "fusion.1",
        "metrics": {"rawTime": 60},
        "xla": {},
        "children": [{"name": "add", "xla": {}}],
    }
    category = {"name": "loop fusion", "category": {}, "metrics": {"rawTime": 100}, "children": [fusion]}
    load(json.dumps({"byCategory": {"metrics": {"rawTime": 100}, "children": [category]}}), "p.json")
    assert rows("select op, category, self_time_ps from op_metrics order by 1") == [
        ("(other)", "loop fusion", 40),
        ("fusion.1", "loop fusion", 60),
    ]
    assert rows("select op from instructions where fused_into = 'fusion.1'") == [("add",)]


@every_form
def test_op_stats(load, rows, db, form):
    content = json.loads((SAMPLES / "synthetic-tpu-stats" / "tf_op_stats.json").read_text())
    content["host_ops"]["hostops_details"][0]["host_map"]["host0"]["core_map"]["0"]["valid"] = False
    load(encoded(content, "tpu.TfOpStats", form), f"tf_op_stats.{form}")
    assert rows("select steps, step_time_ps, device_type from runs") == [(4, 10 * MS, "TPU v3")]
    assert rows("select sum(self_time_ps), (select count(*) from host_op_step_diffs) from op_metrics") == [
        (70 * MS, 21)
    ]
    verdicts = {row["stage"]: row["verdict"] for row in db.report("host-ops")}
    assert verdicts == {"input": "runs ahead", "infeed": "starved", "outfeed": "follows"}


@every_form
def test_topology_embeddings_and_trace(load, rows, form):
    topology = {"mesh_shape": [1, 1, 2], "num_tasks": 1, "num_tpu_devices_per_task": 2}
    topology["device_coordinates"] = [0, 0, 0, 0, 0, 1]
    table = {"name": "words", "num_rows": 10, "width": 8, "adagrad": {"learning_rate": 0.5}}
    devices = {"1": {"name": "/device:TPU:0", "resources": {"2": {"name": "XLA Ops"}}}}
    event = {"device_id": 1, "resource_id": 2, "name": "fusion.1", "timestamp_ps": 5, "duration_ps": 70}
    load(
        {
            f"topology.{form}": encoded(topology, "tpu.TopologyProto", form),
            f"embedding_config.{form}": encoded(
                {"model_mode": 1, "table_config": [table]}, "tpu.TPUEmbeddingConfiguration", form
            ),
            f"capture.{form}": encoded({"devices": devices, "trace_events": [event]}, "tpu.Trace", form),
        }
    )
    assert rows("select coordinates from devices where coordinates is not null order by 1") == [
        ("0,0,0",),
        ("0,0,1",),
    ]
    assert rows("select name, optimizer, size_bytes from embedding_tables") == [("words", "adagrad", 320)]
    assert rows("select op, side, self_time_ps from op_metrics") == [("fusion.1", "device", 70)]
