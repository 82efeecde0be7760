"""Bounds on input, each set well above real use. Input past one is refused at once."""

UNPACKED_BYTES = 8 * 10**9
# Protocol buffers cannot be larger; reports and pickles that are parsed whole share the bound.
MESSAGE_BYTES = 2**31 - 1
LINE_BYTES = 16 * 10**6
JSON_EVENT_BYTES = 64 * 10**6
SEARCHED_LOG_BYTES = 2 * 10**9
# An archive may unpack to this, or to so many times its own size.
ARCHIVE_BYTES, ARCHIVE_RATIO = 10**9, 200
ARCHIVE_MEMBERS = 100_000
ARCHIVE_DEPTH = 3
CONFIG_BYTES = 10**6
CONFIG_VALUES = 10_000
EVENT_STATS = 2000
MESSAGE_DEPTH = 100
LAYER_DEPTH = 200
# Half of what 64-bit picoseconds hold, so that a start plus a duration fits: 53 days.
SPAN_PS = 2**62
