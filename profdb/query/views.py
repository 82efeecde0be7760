"""The views in `sql/`, with the documentation that their opening comments hold."""

import re
from functools import cache
from typing import NamedTuple

from profdb.model.schema import COLUMNS, TABLES
from profdb.query.findings import ALL_FINDINGS, findings_sql
from profdb.query.sql_files import header_lines, sql_texts

_COLUMN_COMMENT = re.compile(r"  (\w+): (.+)")


class View(NamedTuple):
    name: str
    sql: str

    @property
    def description(self) -> str:
        return " ".join(line for line in header_lines(self.sql) if not _COLUMN_COMMENT.match(line))

    def meaning(self, column: str) -> str | None:
        """The view's own comment on a column, else that of the stored column with this name."""
        for line in header_lines(self.sql):
            if (comment := _COLUMN_COMMENT.match(line)) and comment[1] == column:
                return comment[2]
        return COLUMNS[column].meaning if column in COLUMNS else None


@cache
def all_views() -> dict[str, View]:
    texts = sql_texts("sql") | {ALL_FINDINGS: findings_sql(TABLES)}
    return {name: View(name, sql) for name, sql in texts.items()}


def public_views() -> dict[str, View]:
    return {name: view for name, view in all_views().items() if not name.startswith("_")}
