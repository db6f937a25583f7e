"""Commands that train a model and apply it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sonoselect
from sonoselect.cli import options as opt

app = opt.new_app()
NewScans = Annotated[Path, Argument(help="A data set, manifest, folder, image or cine loop.")]
Masks = Annotated[list[Path] | None, Option(help="The mask or box of one image.")]
PixelSize = Annotated[float | None, Option(min=1e-4, help="Of one image.")]


@app.command()
def train(
    experiment: opt.Experiment,
    out: Annotated[Path, Option(help="The model's file.")],
    data: opt.Data = None,
    method: Annotated[str | None, Option(help="One method, in place of all.")] = None,
    settings: opt.Settings = None,
    run: Annotated[
        Path | None, Option(help="A run for the model card; by default from runs/.")
    ] = None,
    register: Annotated[str | None, Option(help="A name in MLflow's model registry.")] = None,
    jobs: opt.Jobs = None,
    scheduler: opt.Scheduler = None,
    registry: opt.RegistryFile = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """Fit an experiment's methods on all of its data, and save one model."""
    from sonoselect.cli.display import say, show_findings, working

    with working(registry) as plugins:
        trained = sonoselect.train(
            experiment,
            out=out,
            data=data or (),
            method=method,
            settings=opt.parsed(settings),
            run=run,
            register=register,
            jobs=scheduler or jobs,
            registry=plugins,
            overwrite=overwrite,
        )
    show_findings(trained.notes, trained.left_out)
    say(f"{trained.model.card}\nModel: {out}")
    if trained.uri:
        say(f"MLflow: {trained.uri}")


@app.command()
def predict(
    model: opt.ModelFile,
    path: NewScans,
    out: Annotated[Path, Option(help="A CSV file with a row for each scan and method.")],
    mask: Masks = None,
    pixel_size_mm: PixelSize = None,
    explain: Annotated[Path | None, Option(help="A folder for a page about each scan.")] = None,
    settings: opt.Settings = None,
    jobs: opt.Jobs = None,
    registry: opt.RegistryFile = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """Apply a model to new scans."""
    from sonoselect.cli.display import say, show_findings, stop_on, working

    with working(registry) as plugins:
        result = sonoselect.predict(
            model,
            path,
            out=out,
            masks=mask or (),
            pixel_size_mm=pixel_size_mm,
            explain=explain,
            settings=opt.parsed(settings),
            jobs=jobs,
            registry=plugins,
            overwrite=overwrite,
        )
    answers = result.predictions
    show_findings(result.notes, result.left_out)
    if far := [name for name, is_far in zip(answers.samples, answers.far, strict=True) if is_far]:
        say(f"Out of distribution, so less reliable: {len(far)} ({sonoselect.some(far)})")
    say(f"Wrote {len(answers.samples)} scans to {out}")
    if len(answers.samples) == 1:
        chance = f"P({answers.classes[-1]}) = {answers.malignancy[0]:.3f}"
        say(f"{answers.method}: {answers.predicted[0] or 'no answer'}, {chance}")
    if wanted := answers.wanted:
        say(
            f"{answers.method} asks for its costly input, such as a reader's mask, for "
            f"{len(wanted)} scans ({sonoselect.some(wanted)}). See the column `wants_costly`."
        )
    stop_on(result.failures)


@app.command()
def segment(
    model: opt.ModelFile,
    path: NewScans,
    out: Annotated[Path, Option(help="A folder for masks, LabelMe files and a sheet to review.")],
    mask: Masks = None,
    pixel_size_mm: PixelSize = None,
    settings: opt.Settings = None,
    jobs: opt.Jobs = None,
    registry: opt.RegistryFile = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """Write the masks that a model's segmenter finds."""
    from sonoselect.cli.display import say, show_findings, stop_on, working

    with working(registry) as plugins:
        result = sonoselect.segment(
            model,
            path,
            out=out,
            masks=mask or (),
            pixel_size_mm=pixel_size_mm,
            settings=opt.parsed(settings),
            jobs=jobs,
            registry=plugins,
            overwrite=overwrite,
        )
    show_findings(result.notes, [])
    if empty := [scan.sample for scan in result.scans if not scan.found]:
        say(f"No lesion found in {len(empty)} scans ({sonoselect.some(empty)})")
    say(f"Wrote {len(result.scans)} masks. Review them in {out / 'sheet.html'}")
    stop_on(result.failures)
