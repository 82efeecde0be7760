"""The layer and phase that a TensorFlow or JAX scope stands for."""

import re
from functools import lru_cache
from typing import NamedTuple


class Place(NamedTuple):
    layer: str | None = None
    phase: str | None = None
    # Forward work that a checkpoint repeats during the backward pass.
    recomputed: bool = False


# Elsewhere, `body` can be the user's own name.
_BRANCH = re.compile(r"(\b(?:while|cond|scan)(?:_\d+)?\)*)/(?:body|then|else)(?:_\d+)?(?=/)")
_JAX_SCOPE = re.compile(r"(?:^|/)(?:p?jit|pmap|xla_pmap|jvp|vmap|transpose)\(")
_JAX_PARAMETERS = re.compile(r"\[\w+=.*")
_JAX_FUNCTION = re.compile(r"\b(?:p?jit|pmap|xla_pmap)\([^()]*\)")
_JAX_TRANSFORM = re.compile(r"\b(?:jvp|transpose|vmap|remat|checkpoint|shmap|custom_jvp|custom_vjp)\(|\)")
_JAX_PLUMBING = re.compile(
    r"while|cond|scan|branch_\d+_fun|closed_call|core_call|checkpoint|remat2?|rematted_computation|"
    r"shard_map|shmap_body|pjit|pallas_call|custom_[jv][vj]p_call\w*|.*->.*"
)

_TF_REWRITE = re.compile(r"ConstantFolding(Ctrl)?|\w+Optimizer_\w+|ArithmeticOptimizer|LayoutOptimizer")
_TF_GRADIENTS = re.compile(r"gradients(_\d+)?|gradient_tape")
_TF_GRADIENT_OP = re.compile(r".*_grad(_\d+)?")
_TF_PLUMBING = re.compile(r"(replica|update|(Stateful)?PartitionedCall|while|cond)(_\d+)?|_\d+")
# Ops and variables whose helpers are named beneath them, as in `dense/MatMul/ReadVariableOp`.
_TF_NOT_A_LAYER = re.compile(
    r"(MatMul|matmul|BatchMatMul\w*|Tensordot|[eE]insum|BiasAdd|Conv[123]D|FusedBatchNorm\w*|MaxPool|AvgPool|"
    r"Relu|Gelu|Softmax|Sigmoid|Tanh|Add|AddV2|add|Mul|mul|Sub|sub|truediv|Pow|pow|Mean|Sum|Cast|Reshape|"
    r"GatherV2|strided_slice|concat|transpose|AssignMovingAvg|ReadVariableOp|Initializer|read|"
    r"kernel|bias|biases|weights|gamma|beta|moving_mean|moving_variance)(_\d+)?"
)
_OPTIMIZER = re.compile(
    r"(Adam|AdamW|adam|adamw|Adagrad|Adadelta|Adafactor|Adamax|Nadam|Ftrl|LAMB|RMSProp|RMSprop|rmsprop|SGD|"
    r"Momentum|GradientDescent|optimizer|apply_updates|apply_gradients)(_\d+)?|(Resource)?(Sparse)?Apply[A-Z]\w+"
)
_INPUT = re.compile(r"(input_processing|input_pipeline\w*|IteratorGetNext\w*|Infeed\w+|infeed)(_\d+)?")


def place_of(scope: str) -> Place:
    scope = _BRANCH.sub(r"\1", scope)
    if "(" in scope and _JAX_SCOPE.search(scope):
        return _jax_place(scope)
    folder, _, leaf = scope.rpartition("/")
    return _tensorflow_place(folder, _leaf_phase(leaf))


def _jax_place(scope: str) -> Place:
    # A fusion's scope can list those of all its parts.
    scope = _JAX_PARAMETERS.sub("", scope.partition(";")[0])
    path = _JAX_TRANSFORM.sub("", _JAX_FUNCTION.sub("", scope)).split("/")[:-1]
    parts = [part for part in path if part and not _JAX_PLUMBING.fullmatch(part)]
    if scope.count("jvp(") > 1:
        # The backward pass of a checkpoint names the layers around it twice.
        repeated = (
            length for length in range(len(parts) // 2, 0, -1) if parts[:length] == parts[length : 2 * length]
        )
        parts = parts[next(repeated, 0) :]
    layer = "/".join(parts) or None
    if "transpose(" in scope or "rematted_computation" in scope:
        return Place(layer, "backward", "rematted_computation" in scope)
    if "jvp(" in scope:
        return Place(layer, "forward")
    if any(map(_OPTIMIZER.fullmatch, parts)):
        return Place(None, "optimizer")
    return Place(layer, "forward" if layer else None)


@lru_cache(2**12)
def _leaf_phase(name: str) -> str | None:
    if _OPTIMIZER.fullmatch(name):
        return "optimizer"
    return "input" if _INPUT.fullmatch(name) else None


@lru_cache(2**14)
def _part_kind(part: str) -> str | None:
    """None for an ordinary name."""
    if not part or _TF_REWRITE.fullmatch(part) or _TF_PLUMBING.fullmatch(part):
        return "plumbing"
    if _TF_GRADIENTS.fullmatch(part):
        return "backward"
    if _TF_GRADIENT_OP.fullmatch(part):
        return "gradient op"
    if _TF_NOT_A_LAYER.fullmatch(part):
        return "op"
    return "update" if part.startswith("update_") else _leaf_phase(part)


@lru_cache(2**16)
def _tensorflow_place(folder: str, phase: str | None) -> Place:
    layer: list[str] = []
    # How many of the last parts name an op and not a layer.
    trailing_ops = 0
    for part in folder.split("/"):
        kind = _part_kind(part)
        if kind is None or kind == "op":
            layer.append(part)
            trailing_ops = trailing_ops + 1 if kind else 0
        elif kind == "backward":
            # What follows repeats the forward op's whole name.
            layer, trailing_ops, phase = [], 0, "backward"
        elif kind == "gradient op" and phase == "backward":
            break
        elif kind == "update" and phase == "optimizer":
            # TF1 names an update after its variable's whole name.
            layer, trailing_ops = [part.removeprefix("update_")], 0
        elif kind in ("optimizer", "input"):
            phase = phase or kind
        elif kind != "plumbing":
            layer.append(part)
            trailing_ops = 0
    if phase == "input":
        return Place(None, phase)
    name = "/".join(layer[: len(layer) - trailing_ops]) or None
    return Place(name, phase or ("forward" if name else None))
