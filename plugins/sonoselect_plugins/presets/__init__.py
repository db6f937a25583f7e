"""The experiment files that can be run by name."""

from pathlib import Path

from sonoselect import hookimpl


@hookimpl
def sonoselect_presets() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.toml"))
