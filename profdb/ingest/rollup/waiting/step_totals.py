"""Totals by step from work that is done in blocks, where a step can lie in two."""

import pyarrow as pa
import pyarrow.compute as pc

from profdb.model.arrays import group, sum_by
from profdb.model.tables import MISSING, text_codes, with_columns


class WholeSteps:
    """Takes batches in order of time. Their columns are `step`, texts and times."""

    def __init__(self) -> None:
        self._held: pa.Table | None = None

    def add(self, batch: pa.Table) -> list[pa.Table]:
        """Returns the rows of the steps that have ended."""
        held, self._held = self._held, batch
        if held is None:
            return []
        goes_on, is_begun = (
            pc.is_in(a["step"], b["step"].unique()) for a, b in ((held, batch), (batch, held))
        )
        shared = _added_up(pa.concat_tables([held.filter(goes_on), batch.filter(is_begun)]))
        self._held = pa.concat_tables([shared, batch.filter(pc.invert(is_begun))])
        return [held.filter(pc.invert(goes_on))]

    def rest(self) -> list[pa.Table]:
        held, self._held = self._held, None
        return [] if held is None else [held]


def _added_up(rows: pa.Table) -> pa.Table:
    rows = rows.unify_dictionaries().combine_chunks()
    times = [name for name in rows.column_names if name.endswith("_ps")]
    keys = [text_codes(rows[name])[0] for name in rows.column_names if name not in (*times, "step")]
    row, first = group(rows["step"].fill_null(MISSING).to_numpy(), *keys)
    return with_columns(
        rows.take(first), {name: sum_by(row, rows[name].to_numpy(), len(first)) for name in times}
    )
