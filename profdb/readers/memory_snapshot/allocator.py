"""How PyTorch's caching allocator turns a request into a block (c10/cuda/CUDACachingAllocator.cpp)."""

import re
from dataclasses import dataclass
from typing import Any

_SMALLEST_BLOCK_BYTES = 512
_MIB = 2**20


@dataclass(frozen=True)
class BlockRules:
    is_expandable: bool
    # Negative if blocks of any size are split.
    max_split_bytes: int
    oversize_slack_bytes: int
    # Into how many sizes each power of two is divided, from 1 MiB up.
    divisions: tuple[int, ...]

    @classmethod
    def of(cls, settings: dict[str, Any], is_expandable: bool) -> "BlockRules":
        slack = re.search(r"max_non_split_rounding_mb: *(\d{1,9})", configuration(settings))
        return cls(
            is_expandable or bool(settings.get("expandable_segments")),
            int(settings.get("max_split_size", -1)),
            (int(slack[1]) if slack else 20) * _MIB,
            tuple(map(int, settings.get("roundup_power2_divisions", {}).values())) or (0,),
        )

    def rounded(self, requested_bytes: int) -> int:
        unit = _SMALLEST_BLOCK_BYTES
        divisions = self.divisions[min((requested_bytes // (2 * _MIB)).bit_length(), len(self.divisions) - 1)]
        if divisions > 1 and requested_bytes > unit * divisions:
            unit = 1 << (requested_bytes.bit_length() - divisions.bit_length())
        return -(-requested_bytes // unit) * unit

    def slack(self, rounded_bytes: int) -> int:
        """How much larger a free block can be, and still be handed out whole rather than split."""
        if self.is_expandable or rounded_bytes <= _MIB:
            return 0
        return self.oversize_slack_bytes if 0 <= self.max_split_bytes <= rounded_bytes else _MIB


def configuration(settings: dict[str, Any]) -> str:
    """What the user set in the environment, under whichever name this version of PyTorch has for it."""
    return next((text for name, text in settings.items() if name.endswith("ALLOC_CONF")), "")
