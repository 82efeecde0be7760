"""Results as text: for terminals, notebooks, CSV, JSON and Markdown."""

from collections.abc import Iterator
from enum import StrEnum

from profdb.render.presentation import Table


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    object = "object"


def lines(result: Table, form: Format, width: int) -> Iterator[str]:
    from profdb.render import data, markdown, terminal

    if form == Format.table:
        return terminal.table_lines(result, width)
    if form == Format.object:
        return data.object_lines(result, 0, None, [])
    return {Format.csv: data.csv_lines, Format.json: data.json_lines, Format.markdown: markdown.lines}[form](
        result
    )


def notebook_text(result: Table) -> str:
    from profdb.render import terminal

    return "\n".join(terminal.table_lines(result, width=120, max_rows=60))
