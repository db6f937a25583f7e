"""Tables, figures and text for a manuscript, from a finished run."""

from pathlib import Path

from sonoselect.config.study import PathLike
from sonoselect.io.files import write_whole
from sonoselect.io.guard import Guard
from sonoselect.reporting.paper.contents import PAGE, paper_files, possible_files
from sonoselect.reporting.run import Run, open_run


def paper(run: Run | PathLike, *, out: PathLike | None = None, overwrite: bool = False) -> Path:
    """Write what reviewers ask for to `out`, by default `paper` in the run's folder.

    Only the run's record is read, and no method is fitted. Returns the page that shows it all.
    """
    finished = run if isinstance(run, Run) else open_run(run)
    folder, possible = finished.folder / "paper" if out is None else Path(out), possible_files()
    Guard(tuple(finished.folder.glob("figures/*.svg")), overwrite).folder(folder, *possible)
    files = paper_files(finished.record, finished.summary)
    for name in possible:
        if name in files:
            write_whole(folder / name, files[name])
        else:  # It would be of another run.
            (folder / name).unlink(missing_ok=True)
    return folder / PAGE
