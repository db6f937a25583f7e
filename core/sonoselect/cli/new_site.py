"""Commands that take a saved model to another hospital."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sonoselect
from sonoselect.cli import options as opt

app = opt.new_app()
Labelled = Annotated[Path, Argument(help="Labelled scans: a data set, manifest or experiment.")]


@app.command()
def evaluate(
    model: opt.ModelFile,
    path: Labelled,
    out: opt.RunFolder = None,
    settings: opt.Settings = None,
    jobs: opt.Jobs = None,
    registry: opt.RegistryFile = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """Write the whole report for a saved model on labelled scans."""
    from sonoselect.cli.display import say, show_summary, working

    with working(registry) as plugins:
        finished = sonoselect.evaluate(
            model,
            path,
            out=out,
            settings=opt.parsed(settings),
            jobs=jobs,
            registry=plugins,
            overwrite=overwrite,
        )
    show_summary(finished.summary)
    say(f"\nReport: {finished.folder / 'report.html'}")
    say(f"Tables for a paper: sonoselect paper {finished.folder}")


@app.command()
def calibrate(
    model: opt.ModelFile,
    path: Labelled,
    out: Annotated[Path, Option(help="The new model's file.")],
    settings: opt.Settings = None,
    jobs: opt.Jobs = None,
    registry: opt.RegistryFile = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """Refit a model's probabilities and thresholds to local scans, and save a new model."""
    from sonoselect.cli.display import say, show_findings, working

    with working(registry) as plugins:
        result = sonoselect.calibrate(
            model,
            path,
            out=out,
            settings=opt.parsed(settings),
            jobs=jobs,
            registry=plugins,
            overwrite=overwrite,
        )
    show_findings(result.notes, result.left_out)
    say(f"{result.summary}\nModel: {out}")
