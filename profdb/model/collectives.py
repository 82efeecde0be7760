"""Which ops and kernels move data between ranks, and how much."""

import re
from functools import lru_cache
from typing import NamedTuple

from profdb.model.kernels import qualified_name


class Collective(NamedTuple):
    """What an event states. `kind` is in the profile's own words."""

    kind: str | None = None
    group_name: str | None = None
    group_size: int | None = None
    # The larger of its input and output, which is what NCCL's own tests call the size.
    size_bytes: int | None = None
    # The event hands the collective to a device or a thread, so its duration is not the transfer's.
    only_enqueues: bool = False
    # The rank at the other end of a send or a receive, in the whole job.
    peer: int | None = None


BARRIER = "barrier"


# Matched from the start of a word, in snake case. The first match wins.
_KINDS = {
    "reduce_scatter": r"reduce[-_]?scatter",
    "all_reduce": r"all[-_]?reduce|cross[-_]?replica[-_]?sum|collective_reduce|cross_device_reduce|quick_?reduce|"
    r"^psum(_invariant)?(\.|$)",
    "all_gather": r"all[-_]?gather|collective_gather",
    "all_to_all": r"all[-_]?(to|2)[-_]?all|(deep|hybrid)_ep::(\w+::)?(dispatch|combine)|"
    r"(ep|a2a)_(dispatch|combine)",
    "permute": r"collective[-_]?permute",
    "send_recv": r"send_?recv|^(send|recv)(-done)?($| \d)",
    "broadcast": r"([nrh]ccl|hcom|gloo|c10d).*(broadcast|bcast)|collective[-_]?(broadcast|bcast)",
    "other": r"^([nrhx]ccl|oneccl|hcom_|(gloo|mpi|ucc):|c10d::|record_param_comms|async-collective)|"
    r"[nr]ccl_?(dev_?)?kernel|msccl|deep_ep(?!::layout)|nvshmem|multimem_|symmetric_memory::|k?userbuffers_",
}
_KIND_PATTERNS = {kind: re.compile(rf"(?<![a-z])(?:{pattern})") for kind, pattern in _KINDS.items()}
# Products fused with a collective, compilers' kernels named after the ops around them, and frameworks' own.
_COMPUTES = re.compile(
    r"(?<!fb)gemm|mat_?mul|nvjet|^cijk|^triton_(poi|red|per|tem|for)_|^(loop|input)_\w*fusion|^fsdp::|"
    r"at::native::|^eigen|_gpu_dt_"
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


@lru_cache(2**14)
def collective_kind(name: str) -> str | None:
    """For the name of an op, a kernel or a compiler's category. None if it is no collective's."""
    words = _words(name)
    kind = next((kind for kind, pattern in _KIND_PATTERNS.items() if pattern.search(words)), None)
    return kind if kind and not _COMPUTES.search(words) else None


def is_collective_kernel(kernel: str, op_type: str | None) -> bool:
    """By its own name, or by the op that launched it."""
    if collective_kind(kernel):
        return True
    return bool(op_type and collective_kind(op_type)) and not _COMPUTES.search(_words(kernel))


def is_barrier(kernel: str) -> bool:
    """For a kernel of a collective: whether it only signals to other ranks, or waits for their signals."""
    return re.search(r"(barrier|signal)\w*$", _words(kernel)) is not None and collective_kind(kernel) in (
        None,
        "other",
    )


def is_device_copy(kernel: str) -> bool:
    """A peer's memory that is mapped into this process looks like the device's own."""
    return re.match(r"memcpy.?[dp](to|2)[dp]", kernel, re.IGNORECASE) is not None


def is_peer_copy(kernel: str) -> bool:
    return re.match(r"memcpy.?p(to|2)p", kernel, re.IGNORECASE) is not None


def copies_for_peers(op: str) -> bool:
    """Symmetric memory's ops fetch from peers with plain copies, also those that are fused with a product."""
    return op.startswith("symm_mem::")


def direction_of(kind: str) -> str | None:
    """For a kind in the profile's own words."""
    return kind.lower() if kind.lower() in ("send", "recv") else None


def gathered_bytes(part_bytes: int, group_size: int | None) -> int | None:
    """The size of an all-gather or a reduce-scatter of which only one rank's part is stated."""
    return part_bytes * group_size if group_size else None


def instruction_collective(
    name: str, opcode: str, operand_bytes: int, result_bytes: int, group_size: int | None
) -> Collective | None:
    """For an HLO instruction. A `-start` returns its input beside its output, and a `-done` takes both."""
    kind = collective_kind(name if opcode.startswith("async-") else opcode)
    if kind is None:
        return None
    if opcode.endswith("-done"):
        size = operand_bytes - result_bytes if kind == "reduce_scatter" else result_bytes
    elif kind == "all_gather":
        size = result_bytes - operand_bytes if opcode.endswith("-start") else result_bytes
    else:
        size = operand_bytes
    ranks = group_size if group_size and 0 < group_size < 2**31 else None
    return Collective(kind, group_size=ranks, size_bytes=size if 0 < size < 2**62 else None)


def _words(name: str) -> str:
    # A kernel's template arguments and parameters can name anything.
    return _WORD_START.sub("_", qualified_name(name[:300])).lower()
