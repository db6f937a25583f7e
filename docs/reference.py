"""Writes reference.md from the code: python docs/reference.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import typer
from pydantic import BaseModel

import sonoselect
from sonoselect.cli import application
from sonoselect.config import schema
from sonoselect.registry import hooks
from sonoselect.registry.catalogue import KINDS
from sonoselect.registry.describing import options_of, summary_of

TABLES = {
    "The top level": schema.Experiment,
    "`[[data]]`, `[[test]]`": schema.Data,
    "`[features.NAME]`, `[classifiers.NAME]`, `[selectors.NAME]`": schema.Use,
} | {
    f"`[{name}]`": field.annotation
    for name, field in schema.Experiment.model_fields.items()
    if not field.description
}


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def options(title: str, model: type[BaseModel]) -> Iterator[str]:
    yield f"\n### {title}\n\n{summary_of(model)}"
    if rows := [option for option in options_of(model) if option.help]:
        yield "\n| Key | Default | |\n|---|---|---|"
    for option in rows:
        default = "by CPU" if option.name == "precision" else f"`{cell(option.default)}`"
        yield f"| `{option.name}` | {default} | {cell(option.help)} |"


def commands(command, name: str) -> Iterator[str]:
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")
    if not hasattr(command, "commands"):
        words = [p.opts[0] if p.opts[0][0] == "-" else p.name.upper() for p in command.params]
        words = [w if p.required else f"[{w}]" for w, p in zip(words, command.params, strict=True)]
        yield f"| `{' '.join([name, *words])}` | {cell(command.help)} |"


def call(name: str, function) -> str:
    names = [each for each in inspect.signature(function).parameters if each not in ("self", "cls")]
    return f"| `{name}({', '.join(names)})` | {cell(function.__doc__ or '')} |"


def python() -> Iterator[str]:
    public = {name: getattr(sonoselect, name) for name in sorted(sonoselect.__all__)}
    yield "\n| Function | |\n|---|---|"
    yield from (call(name, each) for name, each in public.items() if inspect.isfunction(each))
    for name, each in public.items():
        if not (inspect.isclass(each) and each.__module__.startswith("sonoselect")):
            continue
        yield f"\n### `{name}`\n\n{inspect.cleandoc(each.__doc__)}"
        if fields := [key for key in vars(each).get("__annotations__", ()) if key[0] != "_"]:
            yield f"\nAttributes: {', '.join(f'`{key}`' for key in fields)}."
        own = {k: v for k, v in vars(each).items() if inspect.isfunction(v) and v.__doc__}
        if rows := [
            call(key, value) for key, value in own.items() if not re.match("_|set_|model_", key)
        ]:
            yield from ("\n| Method | |\n|---|---|", *rows)


def lines() -> Iterator[str]:
    yield "# Reference\n\nGenerated from the code by `python docs/reference.py`."
    yield "\n## Commands\n\n`--help` explains each option.\n\n| Command | |\n|---|---|"
    yield from commands(typer.main.get_command(application()), "sonoselect")
    yield "\n## Experiment files"
    for title, model in TABLES.items():
        yield from options(title, model)
    offers = [o for o in sonoselect.Registry().offers if o.origin.startswith("sonoselect_plugins")]
    for kind in KINDS:
        yield f"\n## {kind.title()}s"
        for component in sorted((offer.component for offer in offers), key=lambda each: each.name):
            if component.kind == kind:
                yield from options(f"`{component.name}`", component)
    yield f"\n## Hooks\n\n{hooks.__doc__}\n| Hook | |\n|---|---|"
    yield from (
        call(name, each) for name, each in vars(hooks).items() if name.startswith("sonoselect_")
    )
    yield "\n## Python"
    yield from python()


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text("\n".join(lines()) + "\n", "utf-8")
