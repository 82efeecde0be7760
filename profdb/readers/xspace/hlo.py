"""The programs that an XSpace embeds: each instruction's scope, source line and cost."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from profdb.capture.lines.own_code import is_installed
from profdb.io.source import Source
from profdb.model import costs
from profdb.model.collectives import Collective, instruction_collective
from profdb.model.costs import Cost
from profdb.model.tensors import Tensor, shapes_text, signature
from profdb.readers.shared.proto import message_class
from profdb.readers.shared.xla.buffers import Allocation, Origin, Value
from profdb.readers.xspace.buffers import allocations_of
from profdb.readers.xspace.planes import Plane, signed

# By XLA's PrimitiveType.
_DTYPES = {
    **dict(enumerate(("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"), 1)),
    **{10: "float16", 11: "float32", 12: "float64", 15: "complex64", 16: "bfloat16", 18: "complex128"},
    **{21: "int4", 22: "uint4", 32: "float4"},
    **dict.fromkeys((19, 20, 23, 24, 25, 28, 29, 33), "float8"),
}
_HOLDS_OTHERS = ("call", "while", "conditional")
# These touch only a part of an operand, so its size says nothing about the traffic.
_PARTIAL = {"slice", "dynamic-slice", "dynamic-update-slice", "gather", "scatter"}
_TOUCHES_ALL = {"fusion", "copy", "transpose", "reduce", "convert", "concatenate"}
_CONTRACTED = re.compile(rb'"lhs_contracting_dimensions"\s*:\s*\[([^]]{1,200})]')
_FUSION_DEPTH = 8
# Deeper than Python's stacks get. It ends the cycles that a damaged file can have.
_MOST_FRAMES = 1000


class Instruction(NamedTuple):
    name: str
    op_type: str
    category: str | None
    scope: str | None
    source_line: str | None
    duplicate_group: str | None
    cost: Cost
    signature: tuple[str, str] | None
    collective: Collective | None


class _Product(NamedTuple):
    flops: float
    normalized_flops: float
    category: str
    instruction: Any


def kernel_name(instruction: str) -> str:
    """What XLA calls the kernel that it compiles for an instruction."""
    return re.sub(r"\W", "_", instruction)


class Programs:
    def __init__(self, metadata: Plane | None, source: Source) -> None:
        self._plane, self._source = metadata, source
        self._modules: dict[int, _Module | None] = {}
        self._keys = {
            signed(int(found[1])): key
            for key, name in (metadata.event_names if metadata else {}).items()
            if (found := re.search(r"\((-?\d{1,20})\)$", name))
        }

    def name(self, program_id: int) -> str | None:
        key = self._keys.get(program_id)
        return self._plane.event_names[key] if self._plane and key is not None else None

    def instruction(self, program_id: int | None, name: str, kernel: str | None) -> Instruction | None:
        if self._plane is None or program_id is None or program_id not in self._keys:
            return None
        if program_id not in self._modules:
            self._modules[program_id] = self._parse(self._plane, self._keys[program_id])
        module = self._modules[program_id]
        return module.describe(name, kernel) if module else None

    def largest_plan(self) -> tuple[str, list[Allocation]] | None:
        """Of the programs whose ops ran, the one that holds most memory, with its name."""
        modules = {self.name(key) or "": module for key, module in self._modules.items() if module}
        try:
            name = max(modules, key=lambda name: modules[name].planned_bytes, default=None)
            return (name, modules[name].allocations()) if name and modules[name].planned_bytes > 0 else None
        except DecodeError:
            self._source.report(
                "warning", "damaged_hlo", "has a damaged buffer assignment, so its peak is unknown."
            )
            return None

    def _parse(self, plane: Plane, key: int) -> "_Module | None":
        metadata = plane.event_metadata(key)
        content = metadata.stats.get("Hlo Proto")
        try:
            return _Module(content) if isinstance(content, bytes) else None
        except DecodeError:
            message = f"has damaged HLO for {metadata.name[:80]}, so its ops lack scopes and flops."
            self._source.report("warning", "damaged_hlo", message)
            return None


class _Module:
    def __init__(self, content: bytes) -> None:
        whole = message_class("hlo.HloProto").FromString(content)
        self._module, self._packed_assignment = whole.hlo_module, whole.buffer_assignment
        self._computations = {each.id: each for each in self._module.computations}
        self._operand_shapes: dict[int, dict[int, Any]] = {}

    @cached_property
    def _by_name(self) -> dict[str, tuple[int, Any]]:
        return {
            instruction.name: (key, instruction)
            for key, computation in self._computations.items()
            for instruction in computation.instructions
        }

    @cached_property
    def _by_kernel(self) -> dict[str, str]:
        return {kernel_name(name): name for name in self._by_name}

    @cached_property
    def _assignment(self) -> Any:
        return message_class("hlo.BufferAssignment").FromString(self._packed_assignment)

    @cached_property
    def planned_bytes(self) -> int:
        return sum(each.size for each in self._assignment.buffer_allocations if not each.color)

    def allocations(self) -> list[Allocation]:
        names = {instruction.id: name for name, (_, instruction) in self._by_name.items()}

        def value_of(place: Any, offset: int, size_bytes: int) -> Value:
            name = place.instruction_name or names.get(place.instruction_id, "(unnamed)")
            if not (found := self.describe(name, None)):
                return Value(name, offset, size_bytes, None)
            shape = self._by_name[name][1].shape
            for index in place.shape_index:
                shape = next(iter(shape.tuple_shapes[index : index + 1]), shape)
            tensor = _tensor(shape)
            text = tensor.dtype and f"{tensor.dtype}{shapes_text([tensor.shape])}"
            return Value(
                name, offset, size_bytes, text, Origin(found.op_type, found.scope, found.source_line)
            )

        return allocations_of(self._assignment, value_of)

    def describe(self, name: str, kernel: str | None) -> Instruction | None:
        if kernel and (name not in self._by_name or self._by_name[name][1].opcode in _HOLDS_OTHERS):
            name = self._by_kernel.get(kernel, name)
        if name not in self._by_name:
            return None
        computation, instruction = self._by_name[name]
        parts = self._with_fused(computation, instruction)
        products = [
            product for home, part in parts if (product := _product(part, self._operands(home, part)))
        ]
        largest = max(products, key=lambda product: product.flops, default=None)
        opcodes = {part.opcode for _, part in parts}
        # A fusion is named after its last instruction, but its time is mostly its product's.
        described = [*([largest.instruction] if largest else []), instruction, *(p for _, p in parts[::-1])]
        metadata = next((each.metadata for each in described if each.metadata.op_name), instruction.metadata)
        touches_all = (products or instruction.opcode in _TOUCHES_ALL) and not opcodes & _PARTIAL
        output_bytes = _bytes(_result(instruction) if instruction.custom_call_target else instruction.shape)
        operands = self._operands(computation, instruction)
        operand_bytes = sum(map(_bytes, operands))
        return Instruction(
            name=name,
            op_type=instruction.custom_call_target or instruction.opcode,
            category=largest.category if largest else _fusion_category(opcodes),
            scope=metadata.op_name or None,
            source_line=self._source_line(metadata),
            duplicate_group=instruction.metadata.deduplicated_name or None,
            cost=Cost(
                sum(product.flops for product in products) if products else None,
                sum(product.normalized_flops for product in products) if products else None,
                output_bytes + operand_bytes if touches_all else None,
            ),
            signature=signature([_tensor(shape) for shape in operands if not shape.tuple_shapes]),
            collective=instruction_collective(
                name, instruction.opcode, operand_bytes, output_bytes, _group_size(instruction)
            ),
        )

    def _with_fused(self, computation: int, instruction: Any) -> list[tuple[int, Any]]:
        """Loops and calls are not entered: the ops in them have events of their own."""
        level = parts = [(computation, instruction)]
        for _ in range(_FUSION_DEPTH):
            called = {
                key for _, each in level if each.opcode == "fusion" for key in each.called_computation_ids
            }
            known = sorted(called & self._computations.keys())
            level = [(key, each) for key in known for each in self._computations[key].instructions]
            parts = parts + level
        return parts

    def _operands(self, computation: int, instruction: Any) -> list[Any]:
        if computation not in self._operand_shapes:
            # Newer XLA puts the computation in an id's high bits, but not in the ids of its operands.
            self._operand_shapes[computation] = {
                each.id & 0xFFFFFFFF: each.shape for each in self._computations[computation].instructions
            }
        shapes = self._operand_shapes[computation]
        return [shapes[key & 0xFFFFFFFF] for key in instruction.operand_ids if key & 0xFFFFFFFF in shapes]

    def _source_line(self, metadata: Any) -> str | None:
        """The innermost line outside installed packages, else the innermost of all."""
        stated = [(metadata.source_file, metadata.source_line)] if metadata.source_file else []
        innermost = None
        for path, number in chain(stated, self._frames(metadata.stack_frame_id)):
            if not is_installed(path):
                return f"{path}:{number}"
            innermost = innermost or f"{path}:{number}"
        return innermost

    def _frames(self, frame_id: int) -> Iterator[tuple[str, int]]:
        """From the innermost outwards."""
        index = self._module.stack_frame_index
        with suppress(IndexError):
            for _ in range(_MOST_FRAMES):
                if frame_id <= 0:
                    return
                frame = index.stack_frames[frame_id - 1]
                location = index.file_locations[frame.file_location_id - 1]
                yield index.file_names[location.file_name_id - 1], location.line
                frame_id = frame.parent_frame_id


def _group_size(instruction: Any) -> int | None:
    """Each version of XLA has added a way to write a collective's groups."""
    listed, mesh = instruction.collective_device_list, instruction.mesh_axes_replica_group_list
    if groups := instruction.replica_groups or listed.replica_groups:
        return len(groups[0].replica_ids)
    if mesh.axes:
        sizes = {at: axis.size for at, axis in enumerate(mesh.mesh.axes)}
        return math.prod(
            int(axis.sub_axis_info.size or sizes.get(axis.mesh_axis_index, 0)) for axis in mesh.axes[:64]
        )
    shaped = (listed.iota_replica_group_list, instruction.iota_collective_device_list)
    return next((each.num_devices_per_group for each in shaped if each.num_devices_per_group), None)


def _fusion_category(opcodes: set[str]) -> str | None:
    if "fusion" not in opcodes:
        return None
    if opcodes & {"reduce", "reduce-window"}:
        return "reduction"
    moves = {
        "fusion",
        "parameter",
        "bitcast",
        "tuple",
        "copy",
        "transpose",
        "reshape",
        "concatenate",
        "slice",
    }
    return "data movement" if opcodes <= moves else "elementwise"


def _product(instruction: Any, operands: list[Any]) -> _Product | None:
    kind = (instruction.custom_call_target or instruction.opcode).lower()
    if len(operands) < 2:
        return None
    try:
        if kind == "dot" or re.search(r"\$(gemm|matmul)", kind):
            steps, category = _dot_steps(instruction, operands), "matmul"
        elif kind == "convolution" or "$conv" in kind:
            steps, category = _convolution_steps(instruction, kind, operands), "convolution"
        else:
            return None
    except (IndexError, ZeroDivisionError):
        return None
    flops, normalized, _ = costs.multiplying(steps, _tensor(operands[0]).dtype)
    return _Product(flops, normalized, category, instruction) if flops and normalized else None


def _dot_steps(instruction: Any, operands: list[Any]) -> float:
    """Multiply-adds; zero if unknown."""
    left, right, result = operands[0], operands[1], _result(instruction)
    if instruction.opcode == "dot":
        contracted = instruction.dot_dimension_numbers.lhs_contracting_dimensions
    elif stated := _CONTRACTED.search(instruction.backend_config):
        contracted = map(int, re.findall(rb"\d+", stated[1]))
    else:
        # A library multiplies [B, M, K] by [B, K, N], in some order, so the sizes give K.
        square = _elements(left) * _elements(right) // (_elements(result) * math.prod(result.dimensions[:-2]))
        return _elements(result) * math.isqrt(square) if math.isqrt(abs(square)) ** 2 == square else 0
    return costs.product_steps(_tensor(result), math.prod(left.dimensions[axis] for axis in contracted))


def _convolution_steps(instruction: Any, kind: str, operands: list[Any]) -> float:
    # A library's backward calls are described by the forward convolution, whose steps they share.
    output, kernel = _result(instruction), operands[1]
    if "backwardinput" in kind:
        output = operands[0]
    elif "backwardfilter" in kind:
        output, kernel = kernel, output
    features: int = kernel.dimensions[
        instruction.convolution_dimension_numbers.kernel_output_feature_dimension
    ]
    # A dilated input is mostly holes, which cost nothing.
    holes: int = math.prod(max(each.base_dilation, 1) for each in instruction.window.dimensions)
    return costs.convolution_steps(_tensor(output), _tensor(kernel), features) // holes


def _result(instruction: Any) -> Any:
    """A library call returns its result and its scratch space."""
    return next(iter(instruction.shape.tuple_shapes), instruction.shape)


def _tensor(shape: Any) -> Tensor:
    return Tensor(tuple(map(abs, shape.dimensions[:64])), _DTYPES.get(shape.element_type))


def _elements(shape: Any) -> int:
    return _tensor(shape).elements


def _bytes(shape: Any) -> int:
    return min(_tensor(shape).size_bytes + sum(map(_bytes, shape.tuple_shapes)), 2**60)
