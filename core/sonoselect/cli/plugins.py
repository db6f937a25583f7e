"""Commands for plugin authors."""

import textwrap
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import sonoselect
from sonoselect.cli import options as opt

app = opt.new_app()
app.add_typer(plugins := opt.new_app("List, create and check plugins."), name="plugins")


@plugins.command("list")
def list_(
    name: Annotated[str | None, Argument(help="One component, with each option explained.")] = None,
    registry: opt.RegistryFile = None,
) -> None:
    """Show every component with its options, and why any plugin failed to load."""
    from sonoselect.cli.display import open_registry, say
    from sonoselect.registry.catalogue import KINDS
    from sonoselect.registry.describing import options_of, summary_of

    found = open_registry(registry or _local_registry())
    offers = found.named(name) if name else found.offers
    for offer in sorted(offers, key=lambda o: (KINDS.index(o.component.kind), o.component.name)):
        component = offer.component
        say(f"{component.kind} {component.name}  ({f'{offer.origin} {offer.version}'.strip()})")
        options = options_of(component, explained=bool(name))
        lines = [f"{o.name} = {o.default}: {o.help}" for o in options]
        if not name:
            lines = [", ".join(f"{o.name}={o.default}" for o in options)]
        for line in filter(None, [summary_of(component), *lines]):
            say(textwrap.fill(line, 100, initial_indent="    ", subsequent_indent="      "))
    for failure in found.failures:
        say(f"failed to load {failure.origin}: {failure.reason}")
    for kind, clash in dict.fromkeys((o.component.kind, o.component.name) for o in offers):
        found.offer(kind, clash)  # Raises if two plugins have one name.


@plugins.command()
def new(
    kind: Annotated[
        str,
        Argument(help="loader, preprocessor, segmenter, extractor, step, classifier or selector."),
    ],
    name: Annotated[str, Argument(help="What experiment files will call it.")],
    out: Annotated[Path | None, Option(help="The package's folder; by default NAME.")] = None,
) -> None:
    """Write an installable package with a working component, its test and an experiment."""
    folder = sonoselect.new_plugin(kind, name, out)
    print(f"Wrote {folder}. Next:\n  pip install -e {folder.absolute()}")
    print(f"  sonoselect plugins check {name}\n  sonoselect run {folder / 'experiment.toml'}")


@plugins.command()
def check(
    name: str,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="An option of the component.")
    ] = None,
    data: Annotated[
        Path | None, Option(help="Data to check on, in place of generated scans.")
    ] = None,
    registry: opt.RegistryFile = None,
) -> None:
    """Test a component against the contract of its kind."""
    from sonoselect.cli.display import open_registry, say

    found = open_registry(registry or _local_registry())
    results = sonoselect.plugin_checks(
        name, options=opt.parsed(settings), data=data, registry=found
    )
    for result in results:
        verdict = "FAILED" if result.fault else "skipped" if result.skipped else "ok"
        say(f"{verdict:8}{result.name}" + (f": {result.fault}" if result.fault else ""))
    raise Exit(any(result.fault for result in results))


def _local_registry() -> Path | None:
    """These commands have no experiment file, so "beside it" is the working folder."""
    return path if (path := Path("registry.toml")).is_file() else None
