"""Commands that run experiments and look at their results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sonoselect
from sonoselect.cli import options as opt

app = opt.new_app()


@app.command()
def demo(settings: opt.Settings = None, out: opt.RunFolder = None, jobs: opt.Jobs = None) -> None:
    """Run the classifier-selection method on synthetic scans."""
    run("demo", settings=settings, out=out, jobs=jobs)


@app.command()
def run(
    experiment: opt.Experiment,
    data: opt.Data = None,
    test: opt.Test = None,
    settings: opt.Settings = None,
    out: opt.RunFolder = None,
    jobs: opt.Jobs = None,
    scheduler: opt.Scheduler = None,
    registry: opt.RegistryFile = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """Cross-validate an experiment, and write its report."""
    from sonoselect.cli.display import say, show_summary, working

    with working(registry) as plugins:
        finished = sonoselect.run(
            experiment,
            data=data or (),
            test=test or (),
            settings=opt.parsed(settings),
            out=out,
            jobs=scheduler or jobs,
            registry=plugins,
            overwrite=overwrite,
        )
    show_summary(finished.summary)
    say(f"\nReport: {finished.folder / 'report.html'}")
    say(f"Tables for a paper: sonoselect paper {finished.folder}")
    if finished.record.tracking.enabled:
        say("MLflow: sonoselect ui")


@app.command()
def paper(
    folder: Annotated[Path, Argument(help="A finished run's folder.")],
    out: Annotated[Path | None, Option(help="A folder; by default paper/ in the run's.")] = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """Write a run's tables, figures, methods draft and checklists for a manuscript."""
    from sonoselect.cli.display import say

    page = sonoselect.paper(folder, out=out, overwrite=overwrite)
    say(f"Open {page}\nBeside it are methods.txt, tables/ (CSV and LaTeX) and figures/ (SVG).")


@app.command()
def splits(
    experiment: opt.Experiment,
    out: Annotated[Path, Option(help="A CSV file with each sample's fold.")],
    data: opt.Data = None,
    test: opt.Test = None,
    settings: opt.Settings = None,
    registry: opt.RegistryFile = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """Write each sample's fold, to train a model elsewhere on the same folds."""
    from sonoselect.cli.display import say, working

    with working(registry) as plugins:
        rows = sonoselect.splits(
            experiment,
            out=out,
            data=data or (),
            test=test or (),
            settings=opt.parsed(settings),
            registry=plugins,
            overwrite=overwrite,
        )
    say(f"Wrote {len(rows)} rows to {out}")


@app.command()
def init(preset: Annotated[str, Argument()] = "quick", registry: opt.RegistryFile = None) -> None:
    """Print a preset as a commented experiment file."""
    print(sonoselect.preset_text(preset, registry), end="")


@app.command()
def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Start MLflow's UI on this folder's store, on loopback."""
    sonoselect.ui(port)


@app.command()
def compare(folders: Annotated[list[Path], Argument(help="Finished runs' folders.")]) -> None:
    """Set finished runs side by side, with paired differences from the first."""
    from sonoselect.cli.display import say, show_grid
    from sonoselect.reporting.tables import SPLITS, Grid

    rows = sonoselect.compare(*folders)
    for split in dict.fromkeys(row.split for row in rows):
        cells = [
            [
                *(row.run, row.method, row.reference, row.auc.text(), f"{row.accuracy.value:.3f}"),
                row.difference.text(sign="+") if row.difference else "",
            ]
            for row in rows
            if row.split == split
        ]
        say(f"{SPLITS[split]}\n")
        show_grid(Grid(["Run", "Method", "Against", "AUC", "Accuracy", "Difference"], cells), 3)
        say()
    say("Differences in AUC are from the first run. Their 95% intervals hold all at once.")


@app.command()
def log(folders: Annotated[list[Path], Argument(help="Finished runs' folders.")]) -> None:
    """Log finished runs to MLflow, as far as they are not there yet."""
    for folder in folders:
        sonoselect.log_run(folder)
        print(f"Logged {folder}")


@app.command()
def cache(clear: Annotated[bool, Option("--clear", help="Empty it.")] = False) -> None:
    """Show the cache's place and size."""
    if clear:
        sonoselect.clear_cache()
    print(f"{sonoselect.cache_folder()}: {sonoselect.cache_size() / 1e6:,.1f} MB")
