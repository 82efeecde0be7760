"""A session for SQL from someone else: one SELECT, which reads the views and nothing besides."""

import glob
import json
import os
from typing import Any

from profdb.model.errors import ProfdbError, QueryError
from profdb.query.results import Result
from profdb.query.scan import literal
from profdb.query.session import Session
from profdb.store.manifest import RunRecord
from profdb.store.store import Store

MEMORY_LIMIT = "2GB"
_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
# Other table functions open files, run SQL from a text, or write logs.
_TABLE_FUNCTIONS = {"generate_series", "json_each", "json_tree", "range", "unnest"}
_NO_FILES = "A query here cannot read files. Select from the views."
_ONLY_SELECT = (
    "Only a SELECT can run here, and a PIVOT must list its values with IN. `profdb query` runs any SQL."
)


class ConfinedSession(Session):
    """It answers one query, since its settings are then locked."""

    def __init__(self, store: Store, records: dict[str, RunRecord]) -> None:
        super().__init__(store, records)
        self._folders: set[str] = set()

    def select(self, sql: str, most_rows: int) -> Result:
        with self._explained():
            self._require_reading(sql)
            self._define_named(sql)
            self._connection.execute(
                f"""set allowed_directories = [{", ".join(map(literal, self._folders))}];
                set memory_limit = '{MEMORY_LIMIT}'; set temp_directory = ''; set threads = 4;
                set autoload_known_extensions = false; set enable_external_access = false;
                set lock_configuration = true"""
            )
            cursor = self._connection.execute(sql)
            return Result([column[0] for column in cursor.description], cursor.fetchmany(most_rows))

    def _require_reading(self, sql: str) -> None:
        statements = self._connection.extract_statements(sql)
        if len(statements) != 1:
            raise QueryError("Run one statement at a time." if statements else "The query is empty.")
        tree = self._connection.sql(f"select json_serialize_sql({literal(sql)})").fetchall()[0][0]
        if json.loads(tree, object_hook=_checked)["error"]:
            raise QueryError(_ONLY_SELECT)

    def _locate(self, keys: list[str]) -> str:
        """A bucket's files are fetched first, since the query itself may not reach the network."""
        root = os.fspath(self.store.fetched(keys))
        tables = {key.partition("/")[0] for key in keys}
        self._folders |= {f"{top}/{table}/" for top in (root, glob.escape(root)) for table in tables}
        return glob.escape(root)

    def _explain(self, message: str) -> ProfdbError:
        if message.startswith("Permission Error"):
            return QueryError(_NO_FILES)
        if message.startswith("Out of Memory Error"):
            return QueryError(f"The query needs more than {MEMORY_LIMIT} of memory. Choose fewer runs.")
        return super()._explain(message)


def _checked(node: dict[str, Any]) -> dict[str, Any]:
    kind = node.get("type")
    if kind == "TABLE_FUNCTION" and (name := node["function"]["function_name"]) not in _TABLE_FUNCTIONS:
        raise QueryError(f"{name}() cannot run here. Select from the views.")
    # Even the store's own, which may hold runs that this session is not for.
    if kind == "BASE_TABLE" and "/" in "".join(node["qualified_name"]["path"]):
        raise QueryError(_NO_FILES)
    if isinstance(kind, str) and kind.endswith("_NODE") and kind not in _READING_NODES:
        raise QueryError(_ONLY_SELECT)
    return node
