"""The command line. Each command is a thin call of a public function, imported when it runs."""

import faulthandler
import gc
import io
import os
import signal
import sys

import typer

from sonoselect.base.errors import SonoselectError
from sonoselect.cli import data, experiments, models, new_site, plugins
from sonoselect.cli.options import new_app


def application() -> typer.Typer:
    app = new_app(
        "Compare classifiers, and selectors that choose among them, on breast ultrasound scans. "
        "Research software, not a medical device."
    )
    for part in (experiments, data, plugins, models, new_site):
        app.add_typer(part.app)
    return app


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    faulthandler.enable(all_threads=False)  # A plugin that crashes the process is then named.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A Windows code page lacks many letters.
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # Importing MLflow and scikit-learn makes millions of objects.
    try:
        application()(prog_name="sonoselect")
    except (SonoselectError, OSError) as error:
        if os.environ.get("SONOSELECT_DEBUG"):
            raise
        remedy = ". Check the path and the free space." if isinstance(error, OSError) else ""
        sys.exit(f"Error: {error}{remedy}")
    finally:
        gc.freeze()  # Or leaving would take a second to search them for garbage.
