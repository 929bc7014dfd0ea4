"""Templates, and the words that they put numbers and times in. Everything is escaped."""

import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import humanize
from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

HOME = "/dashboard"
ASSETS = {path.name: path.read_bytes() for path in Path(__file__).with_name("static").iterdir()}


def link(path: str = "", /, **query: Any) -> str:
    """Ids travel in the query, where any character is safe. None leaves a parameter out."""
    given = {name: value for name, value in query.items() if value is not None}
    return f"{HOME}{path}?{urlencode(given, doseq=True)}".removesuffix("?")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0.0005 <= share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def relative(moment: datetime) -> str:
    """A date for what is long ago: "2 years ago" would be said of a whole history alike."""
    age = datetime.now(UTC) - moment
    return humanize.naturaltime(age) if age < timedelta(days=30) else f"on {moment.date()}"


def rate(count: int, lists: int) -> str:
    """Per 100 lists. A shop's purchases are often well under 0.1."""
    decimals = 3 if 0 < 100 * count < lists else 1
    return f"{100 * count / lists:,.{decimals}f}" if lists else "–"


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(
    link=link, rate=rate, asset=lambda name: link(f"/static/{name}", v=zlib.crc32(ASSETS[name]))
)
_templates.filters.update(number="{:,}".format, counted=counted, percent=percent, relative=relative)


def render(request: Request, template: str, status: int = 200, **facts: Any) -> Response:
    token = getattr(request.state, "form_token", None)
    return HTMLResponse(_templates.get_template(f"{template}.html").render(facts, form_token=token), status)
