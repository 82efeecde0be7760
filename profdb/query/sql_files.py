"""Files of SQL: the views in `sql/`, the reports in `queries/`, and the user's own."""

import os
import re
from functools import cache
from pathlib import Path

from profdb.model.errors import ProfdbError
from profdb.model.text import decode

_NAME = re.compile(r'(?:stored"?\s*\.\s*"?)?\w+')


def sql_files(folder: str) -> dict[str, Path]:
    package = Path(__file__).parent.parent
    # A wheel carries the folders inside the package; a checkout keeps them beside it.
    home = package if (package / folder).is_dir() else package.parent
    return {path.stem: path for path in sorted((home / folder).glob("*.sql"))}


@cache
def sql_texts(folder: str) -> dict[str, str]:
    return {name: path.read_text("utf-8") for name, path in sql_files(folder).items()}


def words_in(sql: str) -> list[str]:
    """Each could name a view, a macro or a stored table."""
    return [re.sub(r'["\s]', "", word) for word in dict.fromkeys(_NAME.findall(sql.lower()))]


@cache
def words_of_own_sql(sql: str) -> tuple[str, ...]:
    """Without those in comments and texts, which only in our own SQL are this easy to find."""
    return tuple(words_in(re.sub(r"--.*|'[^']*'", "", sql)))


def header_lines(sql: str) -> list[str]:
    """The comment that opens a file, without its dashes."""
    lines = []
    for line in sql.splitlines():
        if not line.startswith("--"):
            break
        lines.append(line.removeprefix("--").removeprefix(" "))
    return lines


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise ProfdbError(f"Cannot read {path}: {error.strerror}.") from error


def sql_text(argument: str) -> str:
    """SQL as it was typed, or the content of the file that the argument names."""
    # Unlike Path's test, this one takes a long query for no file and not for an error.
    is_file = os.path.isfile(argument) or (argument.endswith(".sql") and len(argument.split()) == 1)  # noqa: PTH113
    return read_text(Path(argument)) if is_file else argument
