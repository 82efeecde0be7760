"""Each run's amounts by op, shapes and types, for a diff by shape."""

import numpy as np

from profdb.compare.metrics import FLOPS, MEMORY
from profdb.compare.naming import Unit, unit_of
from profdb.compare.samples import Item
from profdb.compare.scope import Compared
from profdb.model.aliases import Floats
from profdb.model.codes import Codes
from profdb.model.errors import ProfdbError
from profdb.query.session import Session

_SHAPES = """
    select
        run, program, op, op_type, null, category, layer, phase, coalesce(shape_pattern, shapes), dtypes,
        any_value(coalesce(if($per_step, device_steps, devices), 1)),
        sum(if($is_flops, flops, time_ps)), sum(if($is_flops, flops, calls * median_ps))
    from stored.op_shapes left join _divisors using (run, side)
    where side = $side and (steps > 0 or not $per_step) and op is not null
    group by all
"""


def shape_amounts(session: Session, compared: Compared) -> tuple[list[Unit], list[str], dict[str, Floats]]:
    """Each entry's unit and name, and each run's amounts by entry: the mean, and that of median calls."""
    if compared.metric == MEMORY:
        raise ProfdbError("A diff by shape compares time or flops. Compare memory by op or layer.")
    params = {"side": compared.side, "per_step": compared.per_step, "is_flops": compared.metric == FLOPS}
    rows = session.rows(_SHAPES, **params)
    if lacking := session.records.keys() - {row[0] for row in rows if row[8]}:
        raise ProfdbError(
            f"Run {min(lacking)} has no shapes. In PyTorch, use record_shapes=True. "
            "If version 0.1 stored it, ingest it again."
        )
    entries: Codes[tuple[Unit, str]] = Codes()
    codes = []
    for _, *identity, shapes, dtypes, _, _, _ in rows:
        item = Item(*identity)
        unit, types = unit_of(item), " ".join(dict.fromkeys((dtypes or "").split()))
        name = " ".join(
            filter(None, (unit.op if item.program else item.op_type, "×".join((shapes or "").split()), types))
        )
        codes.append(entries((unit, name)))
    amounts = {run: np.zeros((len(entries.items), 2)) for run in session.records}
    for code, row in zip(codes, rows, strict=True):
        amounts[row[0]][code] += [(amount or 0) / row[-3] for amount in row[-2:]]
    return [unit for unit, _ in entries.items], [name for _, name in entries.items], amounts
