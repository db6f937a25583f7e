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
    "`[[data]]`, `[[test]]`, `[[segmenter_data]]`": schema.Data,
    "`[[preprocessors]]`, `[segmenters.NAME]`, `[features.NAME]`": schema.Use,
    "`[classifiers.NAME]`, `[selectors.NAME]`": schema.MethodUse,
} | {
    f"`[{name}]`": field.annotation
    for name, field in schema.Experiment.model_fields.items()
    if not next(each for each in options_of(schema.Experiment) if each.name == name).help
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
    """The true signature, with `*` and defaults, and without annotations."""
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("self", "cls")
    ]
    return f"| `{name}{inspect.Signature(parameters)}` | {cell(function.__doc__ or '')} |"


def methods(kind: type) -> dict:
    """Its documented methods, with those that it inherits from classes that are not public."""
    found = {}
    for base in reversed(kind.__mro__):
        is_hidden = (
            base.__module__.startswith("sonoselect") and base.__name__ not in sonoselect.__all__
        )
        if base is kind or is_hidden:
            members = {
                key: getattr(value, "__func__", value) for key, value in [*vars(base).items()]
            }
            found |= {k: v for k, v in members.items() if inspect.isfunction(v) and v.__doc__}
    return {key: value for key, value in found.items() if not re.match("_|set_|model_", key)}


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
        if rows := [call(key, value) for key, value in methods(each).items()]:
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
