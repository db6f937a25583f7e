"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

Experiment = Annotated[
    str,
    typer.Argument(help="A TOML file, or a preset: quick, paper, multitask, compare, best, auto."),
]
Data = Annotated[list[Path] | None, Option(help="A public set or a manifest. May be repeated.")]
Test = Annotated[list[Path] | None, Option(help="An external test set. May be repeated.")]
ModelFile = Annotated[Path, typer.Argument(help="A file from `sonoselect train`.")]
Paths = Annotated[list[Path], typer.Argument(help="Public sets, manifests, or an experiment file.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a key of the experiment. May be repeated."),
]
RunFolder = Annotated[Path | None, Option(help="The run's folder; by default a new one in runs/.")]
Jobs = Annotated[int | None, Option(min=1, help="Worker processes; by default as many as pay.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Work on a Dask cluster.")]
RegistryFile = Annotated[Path | None, Option(help="A registry.toml with further plugins.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results that exist already.")]


def new_app(help: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def parsed(settings: list[str] | None) -> dict[str, Any]:
    from sonoselect.io.documents import parse_setting

    return dict(map(parse_setting, settings or ()))
