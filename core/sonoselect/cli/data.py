"""Commands that look at data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import sonoselect
from sonoselect.cli import options as opt

app = opt.new_app()
app.add_typer(data := opt.new_app("Check and download data."), name="data")


@app.command()
def features(
    paths: opt.Paths,
    out: Annotated[Path, Option(help="A CSV file: `sample`, then a column for each feature.")],
    use: Annotated[
        list[str] | None, Option(help="An extractor; by default the quick ones.")
    ] = None,
    settings: opt.Settings = None,
    jobs: opt.Jobs = None,
    scheduler: opt.Scheduler = None,
    registry: opt.RegistryFile = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """Write the features of every scan to a table."""
    from sonoselect.cli.display import say, show_findings, stop_on, working

    with working(registry) as plugins:
        table = sonoselect.extract_features(
            *paths,
            use=use or (),
            settings=opt.parsed(settings),
            out=out,
            jobs=scheduler or jobs,
            registry=plugins,
            overwrite=overwrite,
        )
    show_findings([], table.left_out)
    say(f"Wrote {len(table.names)} features of {len(table.samples)} scans to {out}")
    stop_on(table.failures)


@data.command()
def check(
    paths: opt.Paths,
    out: Annotated[Path | None, Option(help="A CSV file with a row for each sample.")] = None,
    sheet: Annotated[
        Path | None, Option(help="An HTML page of the findings and the scans.")
    ] = None,
    marks: Annotated[Path | None, Option(help="A folder for masks of the marks found.")] = None,
    settings: opt.Settings = None,
    jobs: opt.Jobs = None,
    registry: opt.RegistryFile = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """List all problems, counts, duplicates, burnt-in marks and shortcuts to the label."""
    from sonoselect.cli.display import say, show_findings, show_grid, working

    with working(registry) as plugins:
        found = sonoselect.check_data(
            *paths,
            settings=opt.parsed(settings),
            out=out,
            sheet=sheet,
            marks=marks,
            jobs=jobs,
            registry=plugins,
            overwrite=overwrite,
        )
    show_grid(found.counts)
    say()
    show_findings(found.notes, found.left_out, found.shortcuts)
    if found.copies:
        sets = [" = ".join(names) for names in found.copies]
        say(f"Duplicates: {sonoselect.some(sets, 10, '; ')}")
    for problem in found.problems:
        say(f"Error: {problem}", error=True)
    say(f"Problems that would stop a run: {len(found.problems)}.")
    say(f"Data sheet: {sheet}" if sheet else "To see masks and marks, add --sheet FILE.html")
    raise Exit(bool(found.problems))


@data.command()
def fetch(
    name: Annotated[str, Argument(help="busbra or breast.")],
    out: Annotated[Path | None, Option(help="The folder; by default one of that name.")] = None,
    registry: opt.RegistryFile = None,
) -> None:
    """Download a public set and verify its checksum."""
    folder, credit = sonoselect.fetch(name, out, registry)
    print(f"{credit}\nUse it with: --data {folder}")
