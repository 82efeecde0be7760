"""Categories for ops that no compiler has categorised, and what a category means for utilization."""

import re
from functools import lru_cache

from profdb.model.timeline import Label

COMMUNICATION = "communication"

_COLLECTIVES = {
    "reduce_scatter": r"reduce[-_]?scatter",
    "all_reduce": r"all[-_]?reduce|cross[-_]?replica[-_]?sum|collectivereduce|psum",
    "all_gather": r"all[-_]?gather|collectivegather",
    "all_to_all": r"all[-_]?to[-_]?all",
    "permute": r"collective[-_]?permute",
    "send_recv": r"sendrecv|^(send|recv)(-done)?$",
    "broadcast": r"(nccl|rccl|gloo|c10d|collective).*(broadcast|bcast)",
    "other": r"^(nccl|rccl|hccl|gloo:|c10d::|record_param_comms|async-collective)|nccl(dev)?kernel",
}
# The first match wins.
_CATEGORIES = {
    "memory copy": r"memcpy|memset|^dma|rocclr_(copy|fill)buffer",
    "runtime": r"^(cuda|cu|hip|mtia|xpu)[A-Z]",
    "input": r"iterator|dataloader|queue",
    "optimizer": r"apply(adam|gradient|momentum|ada|rms|keras|ftrl)|fused_(adam|sgd)",
    "attention": r"attention|flash|fmha",
    "convolution": r"conv(?!ert)|wgrad|dgrad|fprop|winograd",
    "matmul": r"matmul|gemm|einsum|cublas|^cijk|::(_scaled_|add|b|badd)?b?mm|::linear|"
    r"::(add)?mv|^dot|^(add|b)?mmback",
    "normalization": r"(batch|layer|group|instance|rms)_?norm|softmax|^lrn",
    "pooling": r"pool",
    "embedding": r"embedding|gather|scatter|index",
    "reduction": r"reduce|(^|::)(sum|mean|max|min|prod|argmax|argmin|norm|cumsum|topk|sort)\b|"
    r"l2loss|biasaddgrad",
    "data movement": r"copy|transpose|permute|reshape|view|concat|::cat|stack|slice|split|pad|tile|clone|"
    r"contiguous|::_?to\b|cast|convert|expand|squeeze|select|as_strided|::t$|broadcast|^(un)?pack|identity",
    "elementwise": r"elementwise|(^|::|_)(add|sub|mul|div|realdiv|neg|pow|exp|log|r?sqrt|"
    r"square|abs|clamp|lerp)|elu|tanh|sigmoid|silu|dropout|threshold|biasadd|fill|zero|where",
}
_NOT_COMPUTE = re.compile(r"memory copy|infeed|outfeed")


@lru_cache(2**14)
def collective_kind(name: str) -> str | None:
    return _first_match(_COLLECTIVES, name.lower())


@lru_cache(2**14)
def infer_category(op_type: str | None, kernel: str | None) -> str | None:
    """A copy or a collective is one whichever op launched it. Other kernels follow their op."""
    if kernel and re.search(_COLLECTIVES["other"], kernel.lower()):
        return COMMUNICATION
    if kernel and re.search(_CATEGORIES["memory copy"], kernel[:40].lower()):
        return "memory copy"
    if op_type and not kernel and collective_kind(op_type):
        return COMMUNICATION
    if op_type and not kernel and re.match(_CATEGORIES["runtime"], op_type):
        return "runtime"
    for name in filter(None, (op_type, kernel)):
        if category := _first_match(_CATEGORIES, name.lower()):
            return category
    return "other" if op_type or kernel else None


def category_of(label: Label) -> str | None:
    # Where a format has no op types, a node's own name is mostly its type's.
    op_type = label.op_type or (label.op or "").rpartition("/")[2]
    return label.category or infer_category(op_type, label.kernel)


def is_communication(category: str | None, op: str | None) -> bool:
    if category == "custom fusion" and op:
        return op.startswith("async-collective")
    return category is not None and (category == COMMUNICATION or collective_kind(category) is not None)


def is_compute(category: str | None, op: str | None) -> bool:
    return not is_communication(category, op) and not _NOT_COMPUTE.match(category or "")


def _first_match(patterns: dict[str, str], name: str) -> str | None:
    return next((kind for kind, pattern in patterns.items() if re.search(pattern, name[:300])), None)
