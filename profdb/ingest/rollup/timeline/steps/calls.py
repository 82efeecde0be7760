"""The work of a capture as one sequence of calls, in which a loop can be sought."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.model.activities import Activity, activity_of_call
from profdb.model.arrays import (
    Codes,
    follow,
    group,
    nearest_from,
    stable_order,
    sum_by,
    where,
)
from profdb.model.categories import infer_category, is_compute
from profdb.model.kernel_families import CONVOLUTION, OPAQUE_GRAPH, PRODUCTS
from profdb.model.kernels import qualified_name
from profdb.model.tables import Ints, Mask
from profdb.model.timeline import FETCH, NONE, Label, Role

_WARM_UP = re.compile(r"warm[\W_]?up", re.IGNORECASE)
# Without ops, the kernel that PyTorch's embedding runs stands for it.
_LOOKUP_OP, _LOOKUP_KERNEL = (
    re.compile(r"aten::embedding(_bag)?$"),
    re.compile(r"(?i)embedding(?!.*(backward|grad))|indexSelect"),
)
# A module's number among its siblings, as FSDP and module hooks write it.
_NUMBERED_MODULE = re.compile(r"\b(layers?|blocks?|h)[._ ]\d", re.IGNORECASE)


@dataclass
class Calls:
    """In the order in which the host made them. A call is an op, a replay, or a kernel that has neither."""

    # On the host's clock, where there is one.
    start_ps: Ints
    end_ps: Ints
    # Equal for calls of the same op or kernel, whatever their shapes.
    name: Ints
    # Equal for calls with the same shapes or kernels too.
    form: Ints
    time_ps: Ints
    # How many products each one computes.
    products: Ints
    # Whether it looks up embeddings, as only the start of a pass does.
    is_lookup: Mask
    is_convolution: Mask
    is_replay: Mask
    # When the host waits for the device or gets input, which it does between passes. In rising order.
    waits_ps: Ints
    inputs_ps: Ints
    backward_ps: Ints
    # When each module with a number among its siblings is called, and which one it is.
    modules_ps: Ints
    modules: Ints
    follows_warm_up: bool

    def __len__(self) -> int:
        return len(self.name)

    @cached_property
    def is_model(self) -> Mask:
        """Loading makes, fills and converts weights, but neither multiplies nor looks up."""
        return (self.products > 0) | self.is_lookup

    @cached_property
    def weight_ps(self) -> Ints:
        """What counts in judging whether a loop holds nearly all the work."""
        return self.time_ps * self.is_model if self.is_model.any() else self.time_ps


def calls_of(events: Events) -> Calls | None:
    """Those of the busiest device, or else of the host. Work up to the end of a marked warm-up is left out."""
    work, call, time_ps = _on_device(events) or _on_host(events)
    if len(work) < 2:
        return None
    launcher = follow(events.label, events.launching_op(work))
    case, first = group(events.label[work], launcher)
    names: Codes[str] = Codes()
    traits = np.array(
        [
            _traits(events.labels[own], events.labels[by] if by >= 0 else None, names)
            for own, by in zip(events.label[work[first]].tolist(), launcher[first].tolist(), strict=True)
        ],
        np.int32,
    )
    name, is_product, is_convolution, is_lookup, computes = (column[case] for column in traits.T)
    if len(names.items) == 1 and not is_product.any() and (launcher == NONE).all():
        # Nothing but their numbers tells these kernels apart, as in `fusion_1` and `fusion_2`.
        name = np.array([names(label.name) for label in events.labels], np.int32)[events.label[work]]
    in_lookup = (
        nearest_from(work, events.up, events.labelled(lambda label: _LOOKUP_OP.match(label.op or ""))) >= 0
    )
    is_warm_up = _in_warm_up(events, events.start_ps[call])
    kept = where((computes > 0) & ~is_warm_up)
    if len(kept) < 2:
        return None
    kept = kept[stable_order(events.start_ps[call[kept]])]
    opens = np.append(True, call[kept][1:] != call[kept][:-1])
    position, first = np.cumsum(opens, dtype=np.int32) - 1, kept[opens]

    def total(values: Ints) -> Ints:
        return sum_by(position, values[kept], len(first))

    is_replay = events.labelled(lambda label: label.is_replayed)[work[first]]
    # Replays of one graph run the same kernels. An op is the same call with any number of kernels.
    replay_names = len(names.items) + group(total(name))[0]
    modules = where(
        events.labelled(lambda label: label.role == Role.SCOPE and _NUMBERED_MODULE.search(label.name))
    )
    return Calls(
        events.start_ps[call[first]],
        events.end_ps(call[first]),
        np.where(is_replay, replay_names, name[first]),
        group(total(case), total(case.astype(np.int64) ** 2))[0],
        total(time_ps),
        np.where(is_replay, total(is_product), total(is_product) > 0),
        total(is_lookup | in_lookup) > 0,
        (total(is_convolution) > 0) & ~is_replay,
        is_replay,
        _asked_at(events, events.labelled(_waits)),
        _asked_at(
            events,
            events.labelled(lambda label: label.host_action == FETCH or "HtoD" in (label.kernel or "")),
        ),
        _asked_at(events, events.labelled(lambda label: label.phase == "backward")),
        events.start_ps[modules],
        _module_codes(events, modules),
        bool(is_warm_up.any()),
    )


def _module_codes(events: Events, spans: Ints) -> Ints:
    """By their places, since their texts can hold the batch's shape too."""
    places: Codes[object] = Codes()
    return np.array([places(label.path or label.scope or label.name) for label in events.labels])[
        events.label[spans]
    ]


def _on_device(events: Events) -> tuple[Ints, Ints, Ints] | None:
    """The kernels, the call of each, and their times."""
    kernels = where(events.with_role(Role.KERNEL) & events.on_device)
    if not len(kernels):
        return None
    unit = events.unit(kernels)
    kernels = kernels[unit == np.bincount(unit, events.duration_ps[kernels]).argmax()]
    op, launch = events.launching_op(kernels), events.cause[kernels]
    if (is_launched := launch >= 0).any():
        # The others were launched before the capture began, and are on another clock.
        kernels, op, launch = kernels[is_launched], op[is_launched], launch[is_launched]
    return kernels, np.where(op >= 0, op, np.where(launch >= 0, launch, kernels)), events.duration_ps[kernels]


def _on_host(events: Events) -> tuple[Ints, Ints, Ints]:
    is_op = events.labelled(lambda label: label.role == Role.OP and not label.is_wrapper)
    ops = where(is_op)
    ops = ops[(nearest_from(events.parent[ops], events.parent, is_op) == NONE) & ~events.feeds_input(ops)]
    return ops, ops, events.duration_ps[ops]


def _traits(label: Label, launcher: Label | None, names: Codes[str]) -> tuple[int, ...]:
    """Its name's code, and whether it multiplies, convolves, looks up, and computes at all."""
    category = label.category or infer_category((launcher or label).op_type, label.kernel)
    if launcher or label.role == Role.OP:
        name = (launcher or label).name
    elif category in PRODUCTS:
        # Libraries choose a product's kernel by its size, and sizes grow from token to token.
        name = category
    else:
        name = label.name if category == OPAQUE_GRAPH else re.sub(r"\d+", "", label.name[:300])
    is_lookup = category == "embedding" and not launcher and bool(_LOOKUP_KERNEL.search(qualified_name(name)))
    computes = is_compute(category, None) and label.phase != "compile"
    return names(name), category in (*PRODUCTS, OPAQUE_GRAPH), category == CONVOLUTION, is_lookup, computes


def _waits(label: Label) -> bool:
    if label.role == Role.KERNEL:
        return "DtoH" in label.name
    return label.role in (Role.OP, Role.RUNTIME) and activity_of_call(label.name) == Activity.SYNC


def _asked_at(events: Events, chosen: Mask) -> Ints:
    found = where(chosen)
    return np.sort(events.start_ps[np.where(events.cause[found] >= 0, events.cause[found], found)])


def _in_warm_up(events: Events, times_ps: Ints) -> Mask:
    is_span = events.labelled(lambda label: label.role == Role.SCOPE and _WARM_UP.search(label.name))
    is_earlier: Mask = times_ps < events.end_ps(where(is_span & ~events.on_device)).max(initial=0)
    return is_earlier & ~is_earlier.all()
