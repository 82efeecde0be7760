"""One module for each format. `registry` finds them."""

# Raise this when a change to the readers or the rollup alters what is stored.
# `profdb ingest` then reads stored runs again.
VERSION = 2
ENTRY_POINTS = "profdb.readers"
