"""One module for each format. `registry` finds them."""

from functools import cache

# Raise this when a change to the readers or the rollup alters what is stored.
# `profdb ingest` then reads stored runs again.
VERSION = 3
ENTRY_POINTS = "profdb.readers"


@cache
def plug_in_versions() -> list[str]:
    """The installed packages that add readers, found without importing them."""
    from importlib.metadata import entry_points

    packages = (entry.dist for entry in entry_points(group=ENTRY_POINTS))
    return sorted({f"{package.name} {package.version}" for package in packages if package})
