"""Categories for ops that no compiler has categorised, and what a category means for utilization."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from profdb.model.collectives import collective_kind as collective_kind
from profdb.model.collectives import is_collective_kernel
from profdb.model.kernel_families import INDUCTOR, MATMUL, PRODUCTS, family_of
from profdb.model.kernels import qualified_name

if TYPE_CHECKING:
    from profdb.model.timeline import Label

COMMUNICATION, COPY = "communication", "memory copy"

# The names that drivers give their own copies and fills. A kernel that only mentions one is none.
_COPY = re.compile(
    r"mem(cpy|set)(\d\w*|_?[hdpa](2|to)[hdpa]\w*|other|_?async)?($|[ (])|dma(\b|_)|\w*rocclr_(copy|fill)",
    re.IGNORECASE,
)
_RUNTIME = re.compile(r"(cuda|cu|hip|mtia|xpu)[A-Z]")
_INPUT = re.compile(
    r"(?<!tensor)iterator|dataloader|^queue|(fifo|shuffle|priority|infeed..)queue", re.IGNORECASE
)
# The first match wins.
_CATEGORIES = {
    "optimizer": r"apply(adam|gradient|momentum|ada|rms|keras|ftrl)|fused_(adam|sgd)",
    "attention": r"attention|flash|fmha|(::|_)mha_|_fa\d_c::\w*fwd",
    # Inductor names its loops for the CPU after the ops around them, and leaves convolutions to a library.
    "convolution": r"^(?!\w*cpp_fused).*(conv(?!ert)|wgrad|dgrad|fprop|winograd)",
    "matmul": r"matmul|(?<!fb)gemm|einsum|cublas|^cijk|::(_scaled_|add|b|badd)?b?mm|::linear|"
    r"::(add)?mv|^dot|^(add|b)?mmback|^_(layernorm|grouped)?(linear|mlp)(backward)?$",
    "normalization": r"(batch|layer|group|instance|rms)_?norm|softmax|^lrn",
    "pooling": r"pool",
    "interpolation": r"upsample|interpolate|grid_sampler",
    "sampling": r"multinomial",
    "embedding": r"embedding|gather|scatter|index",
    "reduction": r"reduce|(^|::)(sum|mean|max|min|prod|argmax|argmin|norm|cumsum|topk|sort)\b|"
    r"l2loss|biasaddgrad",
    "data movement": r"copy|transpose|permute|reshape|view|concat|::cat|stack|slice|split|pad|tile|clone|"
    r"contiguous|::_?to\b|cast|convert|expand|squeeze|select|as_strided|::t$|broadcast|^(un)?pack|identity",
    "elementwise": r"elementwise|(^|::|_)(add|sub|mul|div|realdiv|neg|pow|exp|log|r?sqrt|"
    r"square|abs|clamp|lerp)|elu|tanh|sigmoid|silu|dropout|threshold|biasadd|fill|zero|where",
}
# A TPU core only waits in these: for the host, for an asynchronous op, or for its twin.
_WAITS = re.compile(r".*(infeed|outfeed)|host (send|recv)|.*-(start|update|done)$|megacore fusion")
_DONE = re.compile(r"-done(\.|$)")


@lru_cache(2**14)
def infer_category(op_type: str | None, kernel: str | None) -> str | None:
    """A kernel of a known family keeps its category whichever op launched it. Other kernels follow their op."""
    if _COPY.match(kernel or op_type or ""):
        return COPY
    if kernel and is_collective_kernel(kernel, op_type):
        return COMMUNICATION
    if op_type and not kernel:
        if collective_kind(op_type):
            return COMMUNICATION
        if _RUNTIME.match(op_type):
            return "runtime"
        if _INPUT.search(op_type):
            return "input"
    of_op = _by_words(op_type or "")
    # Older versions of Inductor give the telling name only to the op.
    generated = (family_of(name) for name in (op_type, kernel) if name)
    if family := next((each for each in generated if each and each.name == INDUCTOR), None):
        return family.category
    if family := family_of(kernel or ""):
        # Convolutions and attention are often computed as plain products.
        return of_op if family.category == MATMUL and of_op in PRODUCTS else family.category
    kernel = kernel or ""
    return (
        of_op
        or _by_words(qualified_name(kernel))
        or _by_words(kernel)
        or ("other" if op_type or kernel else None)
    )


def _by_words(name: str) -> str | None:
    words = name[:300].lower()
    return next((category for category, its in _CATEGORIES.items() if re.search(its, words)), None)


def category_of(label: "Label") -> str | None:
    # Where a format has no op types, a node's own name is mostly its type's.
    op_type = label.op_type or (label.op or "").rpartition("/")[2]
    return label.category or infer_category(op_type, label.kernel)


def is_communication(category: str | None, op: str | None) -> bool:
    if category == "custom fusion" and op:
        return op.startswith("async-collective")
    if category and category.startswith("async-") and op:
        return collective_kind(op) is not None
    return category is not None and (category == COMMUNICATION or collective_kind(category) is not None)


def is_compute(category: str | None, op: str | None) -> bool:
    waits = _WAITS.match(category or "") or _DONE.search(op or "")
    return not (waits or category == COPY or is_communication(category, op))
