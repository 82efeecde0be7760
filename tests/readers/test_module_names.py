"""Layers from the spans that name modules."""

from tests.builders.kineto import annotation, span, trace

LAYERS = "select op, layer from op_metrics where op != '(other)' order by op"


def backward(start, number):
    return span(
        "autograd::engine::evaluate_function: MmBackward0", start, 5, Sequence_number=number, Fwd_thread_id=1
    )


def test_a_real_name_holds_wherever_its_module_is_called(load, rows):
    events = [
        annotation("[module] model", 0, 50),
        annotation("[module] model.layers.3", 1, 40),
        annotation("[module] model.layers.3.mlp", 2, 10),
        span("a", 3, 5),
        annotation("mask", 20, 10),
        span("b", 21, 5),
        annotation("again", 60, 20),
        annotation("[module] model.layers.3.mlp", 61, 10),
        span("c", 62, 5),
    ]
    load(trace(events))
    assert rows("select op, layer, scope from op_metrics where op != '(other)' order by op") == [
        ("a", "model/layers.3/mlp", "model.layers.3.mlp"),
        ("b", "model/layers.3/mask", "model.layers.3/mask"),
        ("c", "model/layers.3/mlp", "model.layers.3.mlp"),
    ]


def test_fully_shard_gives_the_work_between_its_hooks_a_layer(load, rows):
    events = [annotation("FSDP::pre_forward", 0, 1), span("embed", 2, 1)]
    for number in (0, 1):
        start = 10 + 20 * number
        events += [
            annotation(f"FSDP::pre_forward (layers.{number})", start, 2),
            span(f"mm{number}", start + 3, 5, Sequence_number=number + 1, Fwd_thread_id=0),
            annotation(f"FSDP::post_forward (layers.{number})", start + 9, 2),
        ]
    load(trace([*events, span("head", 50, 1), annotation("FSDP::post_forward", 52, 1), backward(60, 2)]))
    assert [layer for _, layer in rows(LAYERS)] == ["layers.1", None, None, "layers.0", "layers.1"]


def test_wrappers_without_names_are_numbered_in_each_step(load, rows):
    events = []
    for start in (0, 100):
        events.append(annotation("FullyShardedDataParallel.forward", start, 50))
        for number, at in enumerate((start + 10, start + 20)):
            events += [annotation("FullyShardedDataParallel.forward", at, 10), span(f"mm{number}", at + 1, 5)]
    load(trace(events))
    assert rows(LAYERS) == [("mm0", "FSDP/FSDP_0"), ("mm1", "FSDP/FSDP_1")]


def test_a_report_without_layers_says_how_to_get_them(load, rows, db):
    events = [annotation("DistributedDataParallel.forward", 0, 50), span("mm", 1, 5), span("sum", 60, 5)]
    load(trace(events), run="plain")
    assert rows(LAYERS) == [("mm", "DDP"), ("sum", None)]
    assert "profdb record" in db.report("layers").notes[0]
    load(trace([*events, annotation("encoder", 0.5, 10), annotation("loss", 59, 10)]), run="marked")
    assert db.query(LAYERS, runs="marked").rows == [("mm", "encoder"), ("sum", "loss")]
    assert db.report("layers", "marked").notes == []
