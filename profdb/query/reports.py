"""Reports: SQL files in which Jinja picks the structure and every value is bound."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from profdb.model.errors import ProfdbError, QueryError, unknown
from profdb.model.text import parse_scalar
from profdb.query.coverage import coverage_notes, layer_notes
from profdb.query.results import Result
from profdb.query.session import Session
from profdb.query.sql_files import header_lines, read_text, sql_files
from profdb.render.presentation import Presentation

_OPTION = re.compile(r"option (\w+)(?: = (\S+))?(?: \[(\S+)\])?: (.+)")
_DIRECTIVE = re.compile(r"(empty|section|tree|hide|wrap|beneath|needs): (.+)")

# By the report's name.
Files = Mapping[str, Path]


@dataclass
class Option:
    default: Any
    choices: list[str]
    meaning: str

    def parse(self, name: str, value: Any) -> Any:
        if self.choices and value not in self.choices:
            raise unknown(f"choice of {name}", str(value), self.choices)
        if isinstance(self.default, int) and not str(value).isdecimal():
            raise ProfdbError(f"The option {name} takes a whole number, not {value!r}.")
        if isinstance(value, str) and isinstance(self.default, int | float):
            return parse_scalar(value)
        return value


@dataclass
class Report:
    name: str
    template: str
    description: str = ""
    options: dict[str, Option] = field(default_factory=dict)
    directives: dict[str, str] = field(default_factory=dict)

    def render(self, given: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        """The SQL, and the values to bind to it. `{{ x }}` becomes a parameter, never text."""
        import jinja2
        from jinja2.sandbox import SandboxedEnvironment

        values = self._values(given)
        bound = dict(values)

        @jinja2.pass_context
        def bind(_context: object, value: Any) -> str:
            if isinstance(value, jinja2.Undefined):
                return str(value)
            name = f"_{len(bound)}"
            bound[name] = value
            return f"${name}"

        environment = SandboxedEnvironment(finalize=bind, undefined=jinja2.StrictUndefined)
        try:
            return environment.from_string(self.template).render(values), bound
        except (jinja2.TemplateError, TypeError, ArithmeticError) as error:
            raise QueryError(f"The report {self.name} cannot be filled in: {error}.") from error

    def _values(self, given: Mapping[str, Any]) -> dict[str, Any]:
        values = {name: option.default for name, option in self.options.items()}
        for name, value in given.items():
            if name in self.options:
                values[name] = self.options[name].parse(name, value)
            elif re.search(rf"(\$|\{{[{{%][^}}]*\b){re.escape(name)}\b", self.template):
                values[name] = parse_scalar(value) if isinstance(value, str) else value
            else:
                raise unknown(f"option of {self.name}", name, self.options)
        return values


def run_report(
    session: Session, name: str, options: Mapping[str, Any] | None = None, teams: Files | None = None
) -> Result:
    report = find_report(name, teams)
    session.reads_all_runs = name in sql_files("queries").keys() - (teams or {}).keys()
    result = session.query(*report.render(options or {}))
    result.presentation = Presentation(
        coverage_notes(session)
        + (layer_notes(session) if report.directives.get("needs") == "layers" else []),
        empty=report.directives.get("empty", "No rows."),
        section=report.directives.get("section"),
        tree=report.directives.get("tree"),
        hidden=report.directives.get("hide", "").split(),
        wrapped=report.directives.get("wrap"),
        beneath=report.directives.get("beneath"),
        hide_unknown=True,
    )
    return result


def canned_reports() -> list[Report]:
    return [_load(path) for path in sql_files("queries").values()]


def find_report(name: str, teams: Files | None = None) -> Report:
    """By its name or its path. A team's own comes first, so that no new canned report can hide it."""
    canned = {**sql_files("queries"), **(teams or {})}
    if name in canned:
        return _load(canned[name])
    if name.endswith(".sql") or Path(name).is_file():
        return _load(Path(name))
    raise unknown("report", name, canned)


def _load(path: Path) -> Report:
    report = Report(path.stem, read_text(path))
    for line in header_lines(report.template):
        if option := _OPTION.fullmatch(line):
            name, default, choices, meaning = option.groups()
            report.options[name] = Option(
                default and parse_scalar(default), choices.split("|") if choices else [], meaning
            )
        elif directive := _DIRECTIVE.fullmatch(line):
            report.directives[directive[1]] = (
                f"{report.directives.get(directive[1], '')} {directive[2]}".strip()
            )
        else:
            report.description = f"{report.description} {line}".strip()
    return report
