"""XSpaces, written by the protobuf library. Times are in picoseconds."""

from profdb.readers.shared.proto import message_class

_VALUE_FIELDS = {int: "int64_value", float: "double_value", str: "str_value", bytes: "bytes_value"}


class Space:
    def __init__(self, host="host0"):
        self.message = message_class("xspace.XSpace")(hostnames=[host.encode()])

    def plane(self, name, **stats):
        return Plane(self.message.planes.add(name=name.encode()), stats)

    def bytes(self):
        return self.message.SerializeToString()


class Plane:
    def __init__(self, message, stats):
        self.message, self._lines, self._stat_ids, self._event_ids = message, {}, {}, {}
        self._add_stats(message, stats)

    def define(self, name, key=None, **stats):
        key = self._event_ids.setdefault(name, key or len(self._event_ids) + 1)
        self.message.event_metadata[key].name = name.encode()
        self._add_stats(self.message.event_metadata[key], stats)
        return key

    def event(self, line, label, start, duration, **stats):
        if line not in self._lines:
            self._lines[line] = self.message.lines.add(id=len(self._lines), name=line.encode())
        event = self._lines[line].events.add(
            metadata_id=self.define(label), offset_ps=start, duration_ps=duration
        )
        self._add_stats(event, stats)

    def _add_stats(self, owner, stats):
        for name, value in stats.items():
            key = self._stat_ids.setdefault(name, len(self._stat_ids) + 1)
            self.message.stat_metadata[key].name = name.encode()
            content = value.encode() if isinstance(value, str) else value
            owner.stats.add(metadata_id=key, **{_VALUE_FIELDS[type(value)]: content})


def hlo(*instructions):
    """Each is a name, an opcode, a shape (dimensions of floats, or a tuple of such) and its operands' names."""

    def shape(sizes):
        if isinstance(sizes, tuple):
            return {"element_type": 13, "tuple_shapes": [shape(each) for each in sizes]}
        return {"element_type": 11, "dimensions": sizes}

    message = message_class("hlo.HloProto")()
    computation, ids = message.hlo_module.computations.add(id=1), {}
    for name, opcode, sizes, *operands in instructions:
        ids[name] = len(ids) + 1
        computation.instructions.add(
            id=ids[name],
            name=name,
            opcode=opcode,
            shape=shape(sizes),
            operand_ids=[ids[each] for each in operands],
            dot_dimension_numbers={"lhs_contracting_dimensions": [1]},
            metadata={"op_name": f"jit(f)/{name}/{opcode}"},
        )
    return {"Hlo Proto": message.SerializeToString()}


def tpu_steps(ops, steps=3, program_id=7):
    """`ops` maps each instruction to its scope and duration."""
    space = Space()
    plane = space.plane("/device:TPU:0", device_type_string="TPU v4")
    for number, (name, (scope, _)) in enumerate(ops.items(), 1):
        plane.define(
            name, tf_op=f"{scope}:", hlo_category="fusion", program_id=program_id, symbol_id=number, flops=100
        )
    length, now = sum(duration for _, duration in ops.values()), 0
    for step in range(steps):
        plane.event("Steps", str(step), now, length)
        plane.event("XLA Modules", f"jit_step({program_id})", now, length)
        for name, (_, duration) in ops.items():
            plane.event("XLA Ops", name, now, duration)
            now += duration
    return space.bytes()
