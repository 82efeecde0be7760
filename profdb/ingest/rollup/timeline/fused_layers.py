"""The flops of Transformer Engine's layers, whose shapes show neither 8-bit products nor the backward pass's."""

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.model import costs
from profdb.model.arrays import follow, group, match, nearest_from, where
from profdb.model.categories import infer_category
from profdb.model.kernel_families import MATMUL, number_type_of
from profdb.model.timeline import Label, Role
from profdb.model.torch_costs import FUSED_LAYERS


def add_fused_layer_flops(events: Events) -> None:
    is_layer = events.labelled(lambda label: label.name.removesuffix("Backward") in FUSED_LAYERS)
    if not is_layer.any():
        return
    products = where(events.labelled(_is_product))
    layer_of = nearest_from(products, events.up, is_layer)
    products, layer_of = products[layer_of >= 0], layer_of[layer_of >= 0]
    if not len(products):
        return
    position, first = group(layer_of)
    layers = layer_of[first]
    # Autograd links the op, or its own wrapper around that.
    backward, forward = events.timeline.forward
    mirror = np.maximum(*(follow(forward, match(backward, each)) for each in (layers, events.parent[layers])))
    columns = (
        events.label[np.where(mirror >= 0, mirror, layers)],
        events.label[products[first]],
        np.bincount(position),
    )
    case, examples = group(*columns)

    def with_flops(label: Label, at: int) -> Label:
        forward_code, kernel_code, launched = (int(column[examples[at]]) for column in columns)
        forward_op, kernel = events.labels[forward_code], events.labels[kernel_code].name
        known = costs.Cost(**dict(forward_op.costs))
        if not known.flops or forward_op.name not in FUSED_LAYERS:
            return label
        if label.name in FUSED_LAYERS:
            cost = costs.multiplying(known.flops / 2, number_type_of(kernel))
            return label._replace(costs=cost._replace(bytes_accessed=known.bytes_accessed).amounts)
        # Each product has a gradient for its input and one for its weight, unless that is frozen.
        gradients = min(launched / FUSED_LAYERS[forward_op.name], 2)
        return label._replace(
            costs=costs.multiplying(gradients * known.flops / 2, number_type_of(kernel)).amounts
        )

    events.relabel(layers, case, with_flops)


def _is_product(label: Label) -> bool:
    """cuBLAS can sum a product's parts in a second kernel."""
    is_matmul = label.role == Role.KERNEL and infer_category(None, label.kernel) == MATMUL
    return is_matmul and "splitkreduce" not in label.name.lower()
