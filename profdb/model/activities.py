"""What a step's time goes to: a device's work, or what the host does while the device has none."""

import re
from enum import IntEnum

from profdb.model.profile import PS_PER_US

# One thing that keeps a device idle for this long is a stall, and no ordinary cost of launching.
STALL_PS = 1000 * PS_PER_US


class Activity(IntEnum):
    UNKNOWN = 0
    # The host is outside any op: in Python, or in the autograd engine.
    PYTHON = 1
    SYNC = 2
    # The host is in an op, or elsewhere in the framework's runtime.
    HOST = 3
    INPUT = 4
    COMMUNICATION = 5
    MEMORY = 6
    COMPILE = 7
    # The next work is launched, and has not begun.
    QUEUED = 8
    # From a launch to the start of its work.
    LAUNCH = 9
    COMPUTE = 10
    COPY = 11


ACTIVITY_NAMES = [activity.name.lower() for activity in Activity]

_DRIVER = r"(cuda|cu|hip|xpu|mtia|ze|ur|aclrt)"
# The first match wins.
_CALLS = {
    Activity.SYNC: re.compile(
        rf"{_DRIVER}\w*Synchronize\w*|{_DRIVER}Memcpy(?!\w*Async)\w*|aten::(item|_local_scalar_dense)|"
        r"\$.* (block_until_ready|device_get)|np\.asarray\(jax\.Array\)|.*BlockHostUntil\w+|"
        r"\w*Buffer::(Await|ToLiteral\w*)|TensorHandle::Wait\w+|TFE_TensorHandleResolve"
    ),
    Activity.MEMORY: re.compile(
        rf"{_DRIVER}(Host|Mem)?(Malloc|Alloc|Free|Create|Map|Unmap|Release|Register|SetAccess)\w*|"
        r"DeviceMemAllocator::(Alloc|Free)|.*::DefragmentMemory|(Un)?[mM]apDmaBuffer"
    ),
    Activity.COMPILE: re.compile(rf"{_DRIVER}(Module|Library)Load\w*|(nv|hip)rtcCompile\w*"),
    Activity.HOST: re.compile(r"(Batched)?DevicePut\w*|shard_args|Eager\w*Execute.*|TFE_\w+|.*\w::\w.*"),
}
_FRAME = re.compile(r"(.+\.py)\((\d+)\): .*")
_LIBRARY = re.compile(
    r"(.*-packages/)?(torch|numpy|typing_extensions|multiprocessing|concurrent|importlib|logging|collections)[/.]|"
    r"(.*/lib/python[\d.]+/)?(threading|contextlib|queue|selectors|runpy|functools|typing|weakref|copy|enum)\.py"
)


def activity_of_call(name: str) -> Activity | None:
    """What a call on the host does, where its name tells."""
    return next((activity for activity, pattern in _CALLS.items() if pattern.fullmatch(name[:200])), None)


def blocks_its_launch(kernel: str) -> bool:
    """The driver stages pageable memory, so that even an asynchronous copy holds the host up."""
    return kernel.startswith("Memcpy") and "Pageable" in kernel


def users_line(frame: str) -> str | None:
    """`train.py:40` for PyTorch's frame `train.py(40): step`; None for the framework's and Python's own."""
    found = _FRAME.fullmatch(frame[:500])
    return f"{found[1]}:{found[2]}" if found and not _LIBRARY.match(found[1]) else None
