"""Puts the contents, the styles and the script into one file."""

from datetime import UTC, datetime
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup

from tablewatch.model.words import moment
from tablewatch.report.contents.shapes import Contents
from tablewatch.report.script import joined_script

_ASSETS = Path(__file__).with_name("assets")
_STYLES = (
    "uplot/uPlot.min.css",
    "styles/base.css",
    "styles/header.css",
    "styles/lists.css",
    "styles/figures.css",
)


def render(contents: Contents) -> str:
    jinja = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    # No text of a user's may end the script element that holds it.
    data = msgspec.json.encode(contents).replace(b"<", rb"\u003c").decode()
    return jinja.from_string(_asset("page.html")).render(
        contents=contents,
        moment=lambda seconds: moment(datetime.fromtimestamp(seconds, UTC)),
        data=Markup(data),
        styles=Markup("".join(map(_asset, _STYLES))),
        chart_library=Markup(_asset("uplot/uPlot.iife.min.js")),
        script=Markup(joined_script(_ASSETS / "script")),
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
