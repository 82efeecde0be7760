"""The SQL that ships with profdb: the views in `sql/` and the reports in `queries/`."""

from pathlib import Path


def sql_files(folder: str) -> dict[str, Path]:
    package = Path(__file__).parent.parent
    # A wheel carries the folders inside the package; a checkout keeps them beside it.
    home = package if (package / folder).is_dir() else package.parent
    return {path.stem: path for path in sorted((home / folder).glob("*.sql"))}


def header_lines(sql: str) -> list[str]:
    """The comment that opens a file, without its dashes."""
    lines = []
    for line in sql.splitlines():
        if not line.startswith("--"):
            break
        lines.append(line.removeprefix("--").removeprefix(" "))
    return lines
