"""Offline HTML pages. Whatever a template is given stays text."""

import base64
import hashlib
from functools import cache
from typing import Any


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sonoselect.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["script_hash"] = _script_hash
    return environment


def _script_hash(code: str) -> str:
    """What a content security policy needs to allow this script and no other."""
    return "sha256-" + base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()


def render(template: str, **values: object) -> str:
    return str(_environment().get_template(f"{template}.html").render(values))
