"""Filling in the layer, phase and category of rows that a reader gave with only a scope and a type."""

import pyarrow as pa
import pyarrow.compute as pc

from profdb.model.categories import infer_category
from profdb.model.schema import TABLES
from profdb.model.scopes import place_of
from profdb.model.tables import coded, has_values, text_codes, with_columns


def with_names(name: str, table: pa.Table) -> pa.Table:
    stored, added = TABLES[name].columns, {}
    if "layer" in stored and "layer" not in table.column_names and has_values(table, "scope"):
        codes, scopes = text_codes(table["scope"])
        places = [place_of(scope) for scope in scopes]
        added["layer"] = coded(codes, [place.layer for place in places])
        added["phase"] = coded(codes, [place.phase for place in places])
    if "category" in stored and has_values(table, "op_type"):
        codes, op_types = text_codes(table["op_type"])
        inferred = coded(codes, [infer_category(op_type, None) for op_type in op_types])
        if "category" in table.column_names:
            inferred = pc.coalesce(table["category"].cast(pa.string()), inferred.cast(pa.string()))
        added["category"] = inferred
    return with_columns(table, added)
