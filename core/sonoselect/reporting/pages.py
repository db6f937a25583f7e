"""Offline HTML pages. Whatever a template is given stays text."""

from functools import cache
from typing import Any

from sonoselect.reporting.pictures import data_address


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
    environment.filters["svg"] = lambda text: data_address("image/svg+xml", text.encode())
    return environment


def render(template: str, **values: object) -> str:
    return str(_environment().get_template(f"{template}.html").render(values))
