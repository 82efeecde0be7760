"""A diff as the page draws it: its largest changes, and the layers as a tree."""

from profdb.compare import scope
from profdb.compare.comparison import Comparison
from profdb.compare.diff import diff_of
from profdb.compare.thresholds import Thresholds
from profdb.model.tables import Row
from profdb.query.session import Session

_BARS, _NODES = 14, 400


def comparison(session: Session, base: str, new: str) -> Row:
    pair = session.narrowed([base, new])
    compared = Comparison(pair, scope.load(pair, None), [base], new, Thresholds())
    by_op, by_layer = (diff_of(pair, compared, [new], by, None, Thresholds()) for by in ("op", "layer"))
    has_layers = any(not name.startswith("(") for name in by_layer.column("name"))
    parts = by_layer if has_layers else diff_of(pair, compared, [new], "category", None, Thresholds())
    unit = by_op.columns[2].removeprefix("base_")
    ops, rows = (
        [{name.removesuffix(f"_{unit}"): value for name, value in row.items()} for row in each]
        for each in (by_op, parts)
    )
    return {
        "base": base,
        "new": new,
        "unit": unit,
        "notes": parts.notes,
        "part": "layer" if has_layers else "category",
        "parts": _largest(rows),
        "ops": _largest(ops),
        "tree": _tree(rows),
    }


def _largest(rows: list[Row]) -> list[Row]:
    return sorted(sorted(rows, key=lambda row: -abs(row["net"]))[:_BARS], key=lambda row: -row["net"])


def _tree(rows: list[Row]) -> Row:
    """A node is as wide as the larger of its two runs, so that what was removed shows too."""
    sums: dict[tuple[str, ...], list[float]] = {}
    for row in rows:
        names = tuple(row["name"].split("/"))
        amounts = max(row["base"], row["new"]), row["base"], row["new"], row["net"]
        for depth in range(len(names) + 1):
            sums[names[:depth]] = [
                a + b for a, b in zip(sums.get(names[:depth], [0] * 4), amounts, strict=True)
            ]
    kept = sorted(sums, key=lambda names: (-sums[names][0], len(names)))[:_NODES]
    position = {names: at for at, names in enumerate(kept)}
    return {
        "name": [names[-1] if names else "all" for names in kept],
        "parent": [position[names[:-1]] if names else None for names in kept],
        **{
            name: [sums[names][at] for names in kept]
            for at, name in enumerate(("size", "base", "new", "net"))
        },
    }
