"""Commands that run experiments and look at their results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sonoselect
from sonoselect.cli import options as opt

app = opt.new_app()
Folders = Annotated[list[Path], Argument(help="Finished runs' folders.")]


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
    if any(len(fold.selector) for fold in finished.record.folds):
        say(
            "\nClassifiers had half of each training set, and selectors the other half. To give "
            "both all of it: --set protocol.selector_data=cross-fit"
        )
    say(f"\nReport: {finished.folder / 'report.html'}")
    say(f"Tables for a paper: sonoselect paper {finished.folder}")
    if link := finished.links.get("MLflow"):
        _show_ranking(link)


def _show_ranking(link: str) -> None:
    from sonoselect.cli.display import say
    from sonoselect.reporting.tracking.location import is_server, tracking_uri

    say(f"MLflow: {link}" if is_server(tracking_uri()) else f"MLflow: sonoselect ui, then {link}")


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
    """Start MLflow's UI on this folder's store, on loopback. It opens on the latest ranking."""
    sonoselect.ui(port)


@app.command()
def compare(folders: Folders) -> None:
    """Give paired differences: of every two methods in one run, or of runs from the first."""
    from sonoselect.cli.display import say, show_grid
    from sonoselect.reporting.tables import SPLITS, Grid

    rows = sonoselect.compare(*folders)
    header = ["Run", "Method", "Against", "AUC", "Accuracy", "Scans", "Difference", "The method is"]
    first = 1 if len(folders) == 1 else 0  # One run needs no column.
    for split in dict.fromkeys(row.split for row in rows):
        cells = [
            [
                *(row.run, row.method, row.reference, row.auc.text(), f"{row.accuracy.value:.3f}"),
                *(str(row.scans), row.difference.text(sign="+") if row.difference else ""),
                row.outcome,
            ][first:]
            for row in rows
            if row.split == split
        ]
        say(f"{SPLITS[split]}\n")
        show_grid(Grid(header[first:], cells), 3 - first)
        say()
    other = "the other method" if first else "the other method in the first run"
    say(f"A difference is the method's AUC minus that of {other}, on the scans that both answer.")
    say("Their 95% confidence intervals are simultaneous: they allow for the number of pairs.")


@app.command()
def log(folders: Folders) -> None:
    """Log finished runs to MLflow, as far as they are not there yet."""
    from sonoselect.cli.display import say

    for folder in folders:
        say(f"Logged {folder}: {sonoselect.log_run(folder)}")


@app.command()
def lookup(
    folder: Annotated[Path, Argument(help="A finished run's folder.")],
    pseudonyms: Annotated[list[str] | None, Argument(help="By default, all of them.")] = None,
) -> None:
    """Print the names behind the pseudonyms that a tracking server got, as CSV."""
    from sonoselect.cli.display import say
    from sonoselect.io.files import csv_text

    names = sonoselect.pseudonyms(folder)
    if unknown := [each for each in pseudonyms or () if each not in names]:
        raise sonoselect.SonoselectError(
            f'{folder} has no pseudonym "{unknown[0]}". Give the run that it came from, on the '
            "machine that logged it."
        )
    rows = [(each, names[each]) for each in pseudonyms or names]
    say("\n".join(csv_text(["pseudonym", "name"], rows).splitlines()))


@app.command()
def cache(clear: Annotated[bool, Option("--clear", help="Empty it.")] = False) -> None:
    """Show the cache's place and size."""
    if clear:
        sonoselect.clear_cache()
    print(f"{sonoselect.cache_folder()}: {sonoselect.cache_size() / 1e6:,.1f} MB")
