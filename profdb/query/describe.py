"""The views and reports as rows, for `schema`, `report` and the generated reference."""

from profdb.model.errors import unknown
from profdb.query.reports import Files, Report, canned_reports, find_report
from profdb.query.results import Result
from profdb.query.session import Session
from profdb.query.views import public_views
from profdb.render.presentation import Presentation
from profdb.store.store import Store


def list_views() -> Result:
    rows = [(name, view.description) for name, view in public_views().items()]
    return Result(["view", "description"], rows, Presentation(wrapped="description"))


def describe_view(store: Store, name: str) -> Result:
    if name not in public_views():
        raise unknown("view", name, public_views())
    view = public_views()[name]
    columns = Session(store, {}).dicts(f"describe {name}")
    rows = [(each["column_name"], each["column_type"], view.meaning(each["column_name"])) for each in columns]
    return Result(["column", "type", "meaning"], rows, Presentation([view.description], wrapped="meaning"))


def list_reports(teams: Files) -> Result:
    reports = [each for each in canned_reports() if each.name not in teams]
    rows = [
        (each.name, " ".join(_flags(each)), each.description, "store" if each.name in teams else "profdb")
        for each in (*reports, *(find_report(name, teams) for name in teams))
    ]
    notes = ["`profdb report NAME --help` explains a report's options."]
    return Result(
        ["report", "options", "description", "source"],
        rows,
        Presentation(notes, hidden=["options"] + ["source"] * (not teams), wrapped="description"),
    )


def describe_report(report: Report) -> Result:
    rows = [
        (f"--{name}", option.default, " ".join([option.meaning, *_choices(option.choices)]))
        for name, option in report.options.items()
    ]
    presentation = Presentation(
        [report.description], empty="It has no options of its own.", wrapped="meaning"
    )
    return Result(["option", "default", "meaning"], rows, presentation)


def _flags(report: Report) -> list[str]:
    return [f"--{name}" for name in report.options]


def _choices(choices: list[str]) -> list[str]:
    return [f"One of {', '.join(choices)}."] if choices else []
