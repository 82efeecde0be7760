"""Low-rank adapters, with the gradients and updates that they replace."""

from profdb.compare.causes.cause import LAYERS, Cause, cause_of
from profdb.compare.causes.names import ADAPTERS
from profdb.compare.load.products import weights_of
from profdb.compare.thresholds import LOW_RANK
from profdb.compare.work.changed import ChangedWork
from profdb.compare.work.edits import Edit, Form
from profdb.model.layers import enclosing
from profdb.model.tensors import parse_shapes
from profdb.model.text import count


def adapters(work: ChangedWork) -> Cause | None:
    # A wide feed-forward layer narrows and widens too, but to a width that the other side has as well.
    widths = [{size for form in forms for size in weights_of(form.call)} for forms in work.forms]
    ranks = [_ranks(work.forms[side]) - widths[1 - side] for side in (0, 1)]
    side = bool(ranks[1])
    # Adapters come on top of the model's own weights.
    if bool(ranks[0]) == side or not widths[not side] <= widths[side]:
        return None
    rank = min(ranks[side])
    # The ops around a product have its shapes too, but no flops.
    downs = [form for form in work.forms[side] if weights_of(form.call)[1:] == (rank,) and form.cost]
    layers = {
        form.call.layer for form in work.forms[side] if rank in weights_of(form.call)
    } & work.own_layers[side]
    # Adapters usually come with frozen weights, which need no gradients and no updates.
    updates = work.time_of(lambda call: call.phase == "optimizer")
    are_frozen = updates[side] < updates[not side]

    def belongs(edit: Edit) -> bool:
        own = (edit.old, edit.new)[side]
        if own and (rank in _sizes(own) or not layers.isdisjoint(enclosing(own.call.layer))):
            return True
        return are_frozen and not edit.call.is_forward

    places = round(sum(form.calls for form in downs))
    why = (
        f"{'new' if side else 'no more'} adapters of rank {rank} in {count(places, 'place')}"
        + ", and frozen weights" * are_frozen
    )
    return cause_of(
        LAYERS, work.local_layer(form.call for form in downs) or ADAPTERS, why, work.take(belongs)
    )


def _ranks(forms: list[Form]) -> set[int]:
    """The widths that one product narrows to, and another widens from."""
    weights = {weights for form in forms if len(weights := weights_of(form.call)) == 2}
    narrowed = {outputs for inputs, outputs in weights if inputs and outputs and outputs <= LOW_RANK * inputs}
    return narrowed & {
        inputs for inputs, outputs in weights if inputs and outputs and inputs <= LOW_RANK * outputs
    }


def _sizes(form: Form) -> set[int | None]:
    """A batch can be as large as the rank, so outside products only the last size counts."""
    shapes = parse_shapes(form.call.shapes)
    return {
        size
        for shape in shapes
        for size in (shape if form.call.is_product and len(shape) == 2 else shape[-1:])
    }
