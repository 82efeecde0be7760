"""Memory that grows from step to step."""

import numpy as np

from profdb.compare.figures import RunFigures
from profdb.compare.thresholds import Thresholds
from profdb.model.units import size_text
from profdb.query.session import Session

_KEEPER = """
    select coalesce(op, source_line) as op, layer
    from allocations
    where freed_ps is null and held_at_peak is not null and step < (select max(step) from allocations)
    group by all
    having count(distinct step) > 1
    order by sum(allocated_bytes) desc, op, layer
    limit 1
"""


def leak(session: Session, run: str, figures: list[RunFigures], thresholds: Thresholds) -> str | None:
    """What to say if the last of these runs, and not the others, keeps more memory after every step."""
    *usual, growth = (each.growth_bytes for each in figures)
    if np.isnan(usual).all():
        return None
    if not growth > max(2 * np.nanmax(usual), thresholds.min_share * figures[-1].peak_bytes):
        return None
    said = f"grows {size_text(growth)} a step"
    for op, layer in session.narrowed([run]).rows(_KEEPER):
        said += f": what {op} allocates{f' in {layer}' if layer else ''} is never freed" if op else ""
    return said
