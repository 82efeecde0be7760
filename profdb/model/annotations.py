"""What the names of PyTorch's ops and of users' annotations mean, whichever profiler recorded them."""

import re
from collections.abc import Iterable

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
    scope = name.removeprefix("nn.Module: ").strip("# ") or None
    return Label(name, Role.SCOPE, scope=scope, is_module=name.startswith("nn.Module: "))


def annotation_phase(name: str) -> str | None:
    if _UPDATE.match(name):
        return "optimizer"
    words = name.strip("# ").replace("_", " ")
    return next((phase for phase, pattern in _PHASES.items() if pattern.fullmatch(words)), None)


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
