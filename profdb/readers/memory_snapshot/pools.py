"""The memory that CUDA graphs keep in pools of their own, where no other request can use it."""

from bisect import bisect_right

from profdb.readers.memory_snapshot.contents import COMMON_POOL, Device, Pool


class Pools:
    def __init__(self, device: Device) -> None:
        self._device, self._starts = device, sorted(device.pools)
        self.reserved_bytes = sum(device.segments[start] for start in self._starts)

    def at(self, address: int) -> Pool:
        """By the segments of the dump. A graph keeps its own for as long as it lives."""
        if not (position := bisect_right(self._starts, address)):
            return COMMON_POOL
        start = self._starts[position - 1]
        return self._device.pools[start] if address < start + self._device.segments[start] else COMMON_POOL
