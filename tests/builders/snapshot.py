"""PyTorch memory snapshots, written by a small caching allocator that keeps its own true totals."""

import pickle
from dataclasses import dataclass, field

MIB = 2**20


def up(size, unit):
    return -(-size // unit) * unit


def frames(line):
    return [{"filename": "model.py", "line": line, "name": "forward"}]


@dataclass
class Allocator:
    settings: dict = field(default_factory=dict)
    segments: list = field(default_factory=list)
    history: list = field(default_factory=list)
    # What was in use after each allocation and free.
    totals: list = field(default_factory=list)
    top: int = 2**40

    def alloc(self, requested, line=1):
        size, is_small = up(requested, 512), requested <= MIB
        fitting = [
            (segment, block)
            for segment in self.segments
            for block in segment["blocks"]
            if (segment["total_size"] == 2 * MIB) == is_small
            and block["state"] == "inactive"
            and block["size"] >= size
        ]
        segment, block = min(fitting, key=lambda pair: pair[1]["size"]) if fitting else self._reserve(size)
        if (rest := block["size"] - size) > (0 if is_small else MIB):
            remainder = {"address": block["address"] + size, "size": rest, "state": "inactive"}
            segment["blocks"].insert(segment["blocks"].index(block) + 1, remainder)
            block["size"] = size
        block.update(state="active_allocated", requested_size=requested, frames=frames(line))
        self.record("alloc", addr=block["address"], size=requested, frames=frames(line))
        self.totals.append(self.in_use())
        return block

    def free(self, block):
        for action in ("free_requested", "free_completed"):
            self.record(action, addr=block["address"], size=block["requested_size"])
        block["state"] = "inactive"
        for segment in self.segments:
            merged = []
            for each in segment["blocks"]:
                if merged and merged[-1]["state"] == each["state"] == "inactive":
                    merged[-1]["size"] += each["size"]
                else:
                    merged.append(each)
            segment["blocks"] = merged
        self.totals.append(self.in_use())

    def empty_cache(self):
        for segment in [
            each for each in self.segments if [b["state"] for b in each["blocks"]] == ["inactive"]
        ]:
            self.segments.remove(segment)
            self.record("segment_free", addr=segment["address"], size=segment["total_size"])

    def record(self, action, **more):
        self.history.append({"action": action, "time_us": 1_700_000_000_000_000 + len(self.history), **more})

    def in_use(self):
        return sum(b["size"] for each in self.segments for b in each["blocks"] if b["state"] != "inactive")

    def dump(self, skip=()):
        history = [entry for entry in self.history if entry["action"] not in skip]
        return pickle.dumps(
            {"segments": self.segments, "device_traces": [history], "allocator_settings": self.settings}
        )

    def _reserve(self, size):
        total = 2 * MIB if size <= MIB else 20 * MIB if size < 10 * MIB else up(size, 2 * MIB)
        self.top -= total
        block = {"address": self.top, "size": total, "state": "inactive"}
        self.segments.append({"device": 0, "address": self.top, "total_size": total, "blocks": [block]})
        self.record("segment_alloc", addr=self.top, size=total)
        return self.segments[-1], block
