"""Which events are communication."""

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.model.arrays import follow, is_among, nearest_from, where
from profdb.model.categories import COMMUNICATION, COPY, category_of, infer_category, is_communication
from profdb.model.collectives import copies_for_peers, is_barrier, is_device_copy, is_peer_copy
from profdb.model.tables import Ints, Mask
from profdb.model.timeline import Label, Role

_WORK = (Role.OP, Role.KERNEL, Role.ASYNC, Role.OFFLOADED)
# A kernel, its backend's annotation, PyTorch's record of it and the op can each tell a part of the facts.
TELLING_LEVELS = 4


def communicates(label: Label) -> bool:
    return label.role in _WORK and is_communication(category_of(label), label.op)


def is_copied_transfer(label: Label) -> bool:
    return label.category == COMMUNICATION and is_device_copy(label.kernel or "")


def mark_communication(events: Events) -> None:
    if any(map(_opens_call, events.labels)):
        _mark_launched_kernels(events)
        _mark_copied_transfers(events)


def collective_call(events: Events, kernels: Ints) -> Ints:
    """The outermost call of a collective around each kernel's launch; else NONE."""
    opens = events.labelled(_opens_call)
    call = nearest_from(events.cause[kernels], events.up, opens)
    for _ in range(TELLING_LEVELS):
        above = nearest_from(follow(events.up, call), events.up, opens)
        call = np.where(above >= 0, above, call)
    return call


def _opens_call(label: Label) -> bool:
    enqueues = label.collective is not None and label.collective.only_enqueues
    return enqueues or (label.role == Role.OP and copies_for_peers(label.name))


def _mark_launched_kernels(events: Events) -> None:
    """A kernel that a collective op launched is communication, even if nobody knows its name."""
    kernels = np.flatnonzero(events.labelled(lambda label: label.role == Role.KERNEL and not label.category))
    launcher = follow(events.label, events.op_around(kernels))
    enqueued = np.array([*(label.collective is not None for label in events.labels), False])[launcher]
    kernels, launcher = kernels[enqueued], launcher[enqueued]

    def marked(label: Label, by: int) -> Label:
        is_collective = infer_category(events.labels[by].op_type, label.kernel) == COMMUNICATION
        return label._replace(category=COMMUNICATION) if is_collective else label

    if len(kernels):
        events.relabel(kernels, launcher, marked)


def _mark_copied_transfers(events: Events) -> None:
    """A collective with no kernel but barriers moves its data on the copy engines. Another's copies only pack it."""
    copies = where(
        events.labelled(lambda label: label.category == COPY and is_device_copy(label.kernel or ""))
    )
    if not len(copies):
        return
    call = collective_call(events, copies)

    def call_has(kernels: Ints) -> Mask:
        return is_among(call, collective_call(events, kernels).astype(call.dtype))

    communicating = events.labelled(lambda label: label.kernel and communicates(label))
    is_signal = communicating & events.labelled(lambda label: is_barrier(label.kernel or ""))
    # A collective's kernel can also be launched after its op, with those of others. So it takes a sign of peers.
    meets_peers = is_signal | events.labelled(lambda label: is_peer_copy(label.kernel or ""))
    is_symmetric = events.labelled(lambda label: copies_for_peers(label.name))
    is_transfer = (call >= 0) & (call_has(where(meets_peers)) | is_symmetric[call])
    if len(copies := copies[is_transfer & ~call_has(where(communicating & ~is_signal))]):
        events.relabel(copies, np.zeros_like(copies), lambda label, _: label._replace(category=COMMUNICATION))
