"""What the names of PyTorch's ops and of users' annotations mean, whichever profiler recorded them."""

import re
from collections.abc import Iterable

from profdb.model import limits
from profdb.model.compiling import COMPILED, COMPILED_CODE
from profdb.model.serving import batch_of, captured_size
from profdb.model.timeline import Label, Role

_BACKWARD_OP = re.compile(r"autograd::engine::|torch::autograd::|.*Backward\d*$")
_WRAPPER = re.compile(r"Torch-Compiled Region|(autograd::engine::evaluate_function: )?CompiledFunction")
_ONLY_ALLOCATES = re.compile(r"aten::(empty|new_empty|resize_|_?alloc)")
_UPDATE = re.compile(r"Optimizer\.(step|zero_grad)#")
# Annotations that name a part of the step, and no part of the model.
_PHASES = {
    "forward": re.compile(r"(forward|fwd)( ?pass)?|\w*DataParallel\.forward", re.IGNORECASE),
    "backward": re.compile(r"(backward|bwd)( ?pass)?|loss\.backward", re.IGNORECASE),
    "optimizer": re.compile(r"(optimizer|optim|opt)([ .]?step)?|zero grad", re.IGNORECASE),
}
_PLUMBING = re.compile(
    r"FSDP::|FullyShardedDataParallel\.|Torch-Compiled Region|CompiledFunction|TorchDynamo |## Call |"
    r"torch\.distributed\.|Pregraph |nn\.Module: (DistributedDataParallel|OptimizedModule|FullySharded)|"
    r"\[pl]\[profile]|(train(ing)?[_ ]?)?(step|iter(ation)?|batch)[_ #]*\d*$"
)
_OP = re.compile(
    r"(?!FSDP::)\w+::|[a-z]{1,2}ccl:|(gloo|mpi|ucc):|triton_|(record_param_comms|detach_?|\w+Backward\d*)$"
)


# The hooks of vLLM, SGLang and NVIDIA's tools write a dict: `{'Module': 'model.layers.0', 'Inputs': [[32, 4096]]}`.
_MODULE_FACTS = re.compile(r"""\{.{0,300}?['"]Module['"]: *['"]([^'"]{1,500})['"]""")
# What people append to a name that changes with the batch: `attention [32, 4096]` or `mlp(bs=32, seq_len=128)`.
_SIZE_WORD = (
    r"(?:(?:input_?|in_|x\.)?shapes?|sizes?|inputs?|batch(?:_size)?|bsz?|seq(?:_?len)?|(?:num_)?tok(?:en)?s)"
)
_SHAPE = r"(?:torch\.Size\()?[\[(]{1,2}\d+(?:[,x] ?\d+)+[\d\[\](), ]*"
_BATCH_SIZES = re.compile(
    rf"(?:[ ,;:|(\[]{{1,3}}{_SIZE_WORD} ?[=:] ?(?:{_SHAPE}|\d[\dx]*)|[ :_]?{_SHAPE})[)\]]?", re.IGNORECASE
)


def op_label(name: str) -> Label:
    is_wrapper = _WRAPPER.match(name) is not None
    # A region's name holds the ids that the compiler handed out. On a CPU, its own time is the generated code's.
    op = COMPILED_CODE if name.startswith("Torch-Compiled Region") else name
    return Label(
        name,
        Role.OP,
        op=op,
        op_type=op,
        category=COMPILED if is_wrapper else None,
        is_wrapper=is_wrapper,
        phase="backward" if _BACKWARD_OP.match(name) else None,
        only_allocates=_ONLY_ALLOCATES.match(name) is not None,
    )


def annotation_label(name: str) -> Label:
    if phase := annotation_phase(name):
        return Label(name, Role.SCOPE, phase=phase)
    if _PLUMBING.match(name) or batch_of(name) or captured_size(name):
        return Label(name, Role.SCOPE)
    if module := _MODULE_FACTS.match(name):
        return Label(
            name,
            Role.SCOPE,
            path=tuple(re.split(r"\.(?!\d)", module[1], maxsplit=limits.LAYER_DEPTH)),
            is_module=True,
        )
    scope = _BATCH_SIZES.sub("", name[:1000].removeprefix("nn.Module: ")).strip("# ,:") or None
    return Label(name, Role.SCOPE, scope=scope, is_module=name.startswith("nn.Module: "))


def annotation_phase(name: str) -> str | None:
    if _UPDATE.match(name):
        return "optimizer"
    words = name.strip("# ").replace("_", " ")
    return next((phase for phase, pattern in _PHASES.items() if pattern.fullmatch(words)), None)


def is_update(label: Label) -> bool:
    """Whether it marks an optimizer's step. Clearing the gradients has that phase too."""
    return label.phase == "optimizer" and "zero" not in label.name.lower()


def optimizers_in(names: Iterable[str]) -> str:
    """The classes whose `step` these annotations mark, such as `AdamW`."""
    found = {
        name.partition("#")[2][:80].removesuffix(".step")
        for name in names
        if name.startswith("Optimizer.step#")
    }
    return ", ".join(sorted(found)[:10])


def is_op_name(name: str) -> bool:
    """For the formats that list ops and annotations alike."""
    return _OP.match(name) is not None
