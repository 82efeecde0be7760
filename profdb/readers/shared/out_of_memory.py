"""The row of `memory_failures`, and the problem, for a request that PyTorch's allocator could not serve."""

from dataclasses import dataclass, field

from profdb.io.source import Source
from profdb.model.profile import CPU
from profdb.model.tables import Row
from profdb.model.text import count
from profdb.model.units import size_text


@dataclass
class OutOfMemory:
    """A device's last failure, since a program can catch earlier ones and go on. None stands for unknown."""

    device: str
    times: int
    # A line of source, or an op.
    place: str | None
    requested_bytes: int
    in_use_bytes: int | None
    # Reserved by the allocator, and not in use.
    cached_bytes: int | None
    free_blocks: list[int] = field(default_factory=list)
    device_free_bytes: int | None = None
    # The part of the cache that only CUDA graphs can use. It is not among `free_blocks`.
    graph_pool_bytes: int | None = None
    is_expandable: bool = False

    def report(self, source: Source) -> Row:
        often = f" {self.times:,} times, last" if self.times > 1 else ""
        place = f" in {self.place}" if self.place else ""
        what = f"ran out of memory on {self.device}{often}{place} when it asked for {size_text(self.requested_bytes)}."
        sentences = [f"shows that the program {what}", self._state(), self._verdict()]
        if self._is_fragmented() is False:
            sentences.append("`profdb report oom` shows what held the memory.")
        source.report("warning", "out_of_memory", " ".join(filter(None, sentences)))
        return {
            "device": self.device,
            "occurrences": self.times,
            "place": self.place,
            "requested_bytes": self.requested_bytes,
            "in_use_bytes": self.in_use_bytes,
            "cached_bytes": self.cached_bytes,
            "largest_free_bytes": max(self.free_blocks, default=None),
            "device_free_bytes": self.device_free_bytes,
            "is_fragmented": self._is_fragmented(),
            "graph_pool_bytes": self.graph_pool_bytes,
            "message": self._verdict(),
        }

    def _is_fragmented(self) -> bool | None:
        if self.device == CPU or self.cached_bytes is None:
            return None
        device_free_bytes = self.device_free_bytes or 0
        return device_free_bytes < self.requested_bytes <= (self._usable_bytes() or 0) + device_free_bytes

    def _usable_bytes(self) -> int | None:
        return None if self.cached_bytes is None else self.cached_bytes - (self.graph_pool_bytes or 0)

    def _state(self) -> str:
        blocks = self.free_blocks and (
            f" in {count(len(self.free_blocks), 'free block')} of at most {size_text(max(self.free_blocks))}"
        )
        amounts = {
            "in use": self.in_use_bytes,
            "free on the device": self.device_free_bytes,
            "cached in the pools of CUDA graphs": self.graph_pool_bytes or None,
            f"cached{' elsewhere' * bool(self.graph_pool_bytes)}{blocks or ''}": self._usable_bytes(),
        }
        known = [f"{size_text(amount)} {state}" for state, amount in amounts.items() if amount is not None]
        listed = " and ".join(filter(None, (", ".join(known[:-1]), *known[-1:])))
        return listed and f"It had {listed}."

    def _verdict(self) -> str | None:
        if (is_fragmented := self._is_fragmented()) is None:
            return None
        if self.requested_bytes <= (self.device_free_bytes or 0):
            return (
                "The device had room, so a limit such as set_per_process_memory_fraction refused the request."
            )
        if not is_fragmented and self.requested_bytes <= (self.cached_bytes or 0) + (
            self.device_free_bytes or 0
        ):
            return (
                f"The private pools of CUDA graphs hold {size_text(self.graph_pool_bytes or 0)} that nothing else can "
                "use, which is no fragmentation. Capture fewer graphs or sizes, or let the graphs share one pool."
            )
        if not is_fragmented:
            return "Too little was free, even in pieces, so fragmentation is not to blame."
        if self.requested_bytes <= max(self.free_blocks, default=0):
            return "A cached block was large enough, but another stream or pool or max_split_size_mb kept it back."
        if self.is_expandable:
            return "Enough was free, in pieces of expandable segments: call torch.cuda.empty_cache() first."
        return "Enough was free, but in pieces: try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."
