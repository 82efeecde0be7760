"""The page as one text that holds its data, its style and its scripts."""

from functools import cache
from importlib.resources import files

import jinja2
import msgspec

from profdb.model.aliases import Row

_CHARTS = ("drawing", "scales", "chart", "series", "legends", "plot", "signed-bars", "icicle")
_TIMELINE = ("lanes", "gestures", "picture", "details", "search", "timeline")
_VIEWS = ("history", "run", "run-charts", "timeline", "comparison", "search", "console")
# They share one scope, and each uses only those before it while it loads.
_SCRIPTS = (
    *("format", "address", "data", "elements", "table"),
    *(f"charts/{name}" for name in _CHARTS),
    *(f"timeline/{name}" for name in _TIMELINE),
    *(f"views/{name}" for name in _VIEWS),
    "main",
)

as_json = msgspec.json.Encoder(decimal_format="number").encode


def page_text(content: Row) -> str:
    """With a `version` of the store, the page asks its server for whatever it lacks."""
    return _template().render(
        is_live="version" in content,
        # Without a `<`, no name can end the script element that holds it.
        data=as_json(content).decode().replace("<", "\\u003c"),
        style=_asset("page.css"),
        script="\n".join(_asset(f"{name}.js") for name in _SCRIPTS),
    )


@cache
def _template() -> jinja2.Template:
    return jinja2.Environment(autoescape=True).from_string(_asset("page.html"))


def _asset(name: str) -> str:
    return (files("profdb.web") / "assets" / name).read_text("utf-8")
