"""Relating events: their nesting, steps, layers and phases. The other rollups build on this."""
