"""Fills the templates. Whatever is put into one is escaped, so that users' text stays text."""

import re
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from cosmotron import templating
from cosmotron.resources import TEMPLATES

_FOLDER = TEMPLATES / "view"
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render(template: str, **context: Any) -> Markup:
    text = _environment().get_template(template).render(context)
    return Markup(_NOT_IN_XML.sub("\ufffd", text))


def asset(name: str) -> Markup:
    """One of our own scripts or style sheets, as it stands."""
    return Markup((_FOLDER / name).read_text(encoding="utf-8"))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@cache
def _environment() -> jinja2.Environment:
    environment = templating.environment(
        _FOLDER,
        {},
        autoescape=True,
        finalize=lambda value: f"{round(value, 1):g}" if isinstance(value, float) else value,
    )
    environment.globals["asset"] = asset
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
