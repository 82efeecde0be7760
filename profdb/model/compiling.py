"""The host events in which a framework traces or compiles a program."""

import re

COMPILE = "compile"
# The category and the op of the time that PyTorch spends in a compiled region, outside its ops.
COMPILED, COMPILED_CODE = "compiled", "(compiled code)"
_COMPILING = re.compile(
    # JAX.
    r"backend_compile(_and_load)?|lower_(sharding_computation|parallel_callable)|trace_to_jaxpr_\w+|"
    # TensorFlow.
    r"XlaCompile\w*|tf_function-graph_building|Grappler::\w+|"
    # PyTorch's compiler marks each of its passes.
    r".* \(dynamo_timed\)|(entire_frame|backend|inductor)_compile"
)


def is_compiling(name: str) -> bool:
    return _COMPILING.fullmatch(name) is not None
