"""Totals by step from work that is done in blocks, where a step can lie in two."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from profdb.model.arrays import group, sum_by
from profdb.model.tables import MISSING, text_codes, with_columns


def with_whole_steps(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The batches are in order of time. Their columns are `step`, texts and times."""
    held = next(batches)
    for batch in batches:
        goes_on, is_begun = (
            pc.is_in(a["step"], b["step"].unique()) for a, b in ((held, batch), (batch, held))
        )
        yield held.filter(pc.invert(goes_on))
        shared = _added_up(pa.concat_tables([held.filter(goes_on), batch.filter(is_begun)]))
        held = pa.concat_tables([shared, batch.filter(pc.invert(is_begun))])
    yield held


def _added_up(rows: pa.Table) -> pa.Table:
    rows = rows.unify_dictionaries().combine_chunks()
    times = [name for name in rows.column_names if name.endswith("_ps")]
    keys = [text_codes(rows[name])[0] for name in rows.column_names if name not in (*times, "step")]
    row, first = group(rows["step"].fill_null(MISSING).to_numpy(), *keys)
    return with_columns(
        rows.take(first), {name: sum_by(row, rows[name].to_numpy(), len(first)) for name in times}
    )
