"""The HTML page: one file that holds its data, its style and its scripts."""

from importlib.resources import files
from typing import Any

import jinja2
import msgspec

_CHARTS = ("drawing", "scales", "chart", "series", "legends", "plot", "signed-bars", "icicle")
# They share one scope, and each uses only those before it while it loads.
_SCRIPTS = (
    *("format", "elements", "table"),
    *(f"charts/{name}" for name in _CHARTS),
    *("history", "run", "run-charts", "comparison", "main"),
)


def page_text(content: dict[str, Any]) -> str:
    folder = files("profdb.web") / "assets"
    template: jinja2.Template = jinja2.Template((folder / "page.html").read_text("utf-8"), autoescape=True)
    data = msgspec.json.Encoder(decimal_format="number").encode(content).decode()
    return template.render(
        content,
        # Without a `<`, no name can end the script element that holds it.
        data=data.replace("<", "\\u003c"),
        style=(folder / "page.css").read_text("utf-8"),
        script="\n".join((folder / f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
    )
