"""Taking data out of the store: views as Parquet or CSV, and a timeline as a Chrome trace."""

from pathlib import Path

from profdb.export.trace import write_trace
from profdb.export.writing import written
from profdb.model.errors import ProfdbError, unknown
from profdb.query.scan import literal
from profdb.query.session import Session
from profdb.query.views import public_views
from profdb.render.data import FORMULA_START

_COPY_OPTIONS = {"parquet": "format parquet, compression zstd", "csv": "format csv, header"}
_FORMAT_OF_SUFFIX = {".parquet": "parquet", ".csv": "csv", ".json": "trace"}


def export(session: Session, path: Path, views: list[str], chosen_format: str | None) -> list[Path]:
    file_format = _FORMAT_OF_SUFFIX.get(Path(path.name.removesuffix(".gz")).suffix)
    form = chosen_format or file_format or "parquet"
    if form not in _FORMAT_OF_SUFFIX.values():
        raise unknown("format", form, _FORMAT_OF_SUFFIX.values())
    if file_format not in (None, form):
        raise ProfdbError(f"{path} is no name for a {form} file.")
    if form == "trace":
        if views not in ([], ["events"]):
            raise ProfdbError("A trace holds a run's events, and no view. Export views as .parquet or .csv.")
        write_trace(session, path)
        return [path]
    for view in views:
        if view not in public_views():
            raise unknown("view", view, public_views())
    if file_format and len(views) != 1:
        raise ProfdbError(f"{path} can hold one view. Name one, such as op_metrics, or give a folder.")
    targets = {view: path if file_format else path / f"{view}.{form}" for view in views or public_views()}
    for view, target in targets.items():
        with written(target) as draft:
            session.copy(_rows_sql(session, view, form), draft, f"{_COPY_OPTIONS[form]}, use_tmp_file false")
    return list(targets.values())


def _rows_sql(session: Session, view: str, form: str) -> str:
    if form != "csv":
        return f"from {view}"
    columns = []
    for column in session.dicts(f"describe {view}"):
        name, kind = f'"{column["column_name"]}"', column["column_type"]
        if kind == "VARCHAR":
            columns.append(
                f"if(regexp_matches({name}, {literal(FORMULA_START)}), '''' || {name}, {name}) as {name}"
            )
        else:
            columns.append(f"to_json({name}) as {name}" if kind.endswith((")", "]")) else name)
    return f"select {', '.join(columns)} from {view}"
