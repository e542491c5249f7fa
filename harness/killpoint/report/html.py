"""Renders the templates. A page has no script and loads nothing, and its policy says so."""

import base64
import functools
import hashlib
import shlex
from importlib import resources

import jinja2
from markupsafe import Markup

from killpoint.report import graph, grid, text


def _printable(value: object) -> object:
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("killpoint.report"),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style = (resources.files("killpoint.report") / "templates" / "style.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    environment.globals |= {
        "style": Markup(style),
        "policy": Markup(
            f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
        ),
        "shell": shlex.join,
        "text": text,
        "grid": grid,
        "graph": graph,
    }
    return environment


def render(template: str, **values: object) -> Markup:
    return Markup(_environment().get_template(template).render(values))
