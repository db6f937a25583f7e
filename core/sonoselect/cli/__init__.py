"""The command line. Each command is a thin call of a public function, imported when it runs."""

import os
import signal
import sys

from sonoselect.errors import SonoselectError


def main() -> None:
    from sonoselect.cli import data, experiments, models, plugins
    from sonoselect.cli.options import new_app

    app = new_app(
        "Compare classifiers, and selectors that choose among them, on breast ultrasound scans. "
        "Research software, not a medical device."
    )
    for part in (experiments, data, plugins, models):
        app.add_typer(part.app)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="sonoselect")
    except (SonoselectError, OSError) as error:
        if os.environ.get("SONOSELECT_DEBUG"):
            raise
        remedy = ". Check the path and the free space." if isinstance(error, OSError) else ""
        sys.exit(f"Error: {error}{remedy}")
