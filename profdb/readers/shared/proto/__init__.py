"""Message classes, built from `compiled.binpb`. `make protos` compiles the `.proto` files into it."""

from functools import cache
from pathlib import Path
from typing import Any


@cache
def message_class(name: str) -> Any:
    """The class for a name such as `tpu.Trace`."""
    from google.protobuf import message_factory

    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"profdb.{name}"))


@cache
def _pool() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool

    # A pool of its own cannot clash with the messages of TensorFlow, JAX or XProf.
    pool = descriptor_pool.DescriptorPool()
    compiled = Path(__file__).with_name("compiled.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.Add(file)
    return pool
