"""`sonoselect plugins new`: an installable package around one working component."""

import csv
import re
from pathlib import Path
from string import Template

from sonoselect.base.errors import SonoselectError, suggest
from sonoselect.config.study import PathLike
from sonoselect.io.files import write_whole
from sonoselect.registry.catalogue import KINDS, as_registry

TEMPLATES = Path(__file__).parent / "templates"


def new_plugin(kind: str, name: str, out: PathLike | None = None) -> Path:
    """Write the package, with its test and an experiment that uses it, and return its folder."""
    if kind not in KINDS:
        raise SonoselectError(f'no kind "{kind}". {suggest(kind, KINDS)}')
    if not re.fullmatch(r"[A-Za-z]([\w-]{0,60}[A-Za-z0-9])?", name, re.ASCII):
        raise SonoselectError(
            f'"{name}" cannot name a package. Use letters and digits, as in my-{kind}.'
        )
    if taken := [each for each in as_registry(None).offers if each.component.name == name]:
        raise SonoselectError(f'"{name}" is taken by {taken[0].origin}. Choose another name.')
    folder = Path(out or name)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise SonoselectError(f"{folder} exists already. Choose a new or empty folder with --out.")
    words = re.split("[-_]+", name)
    package = "_".join(["sonoselect", *words]).lower()
    values = {"kind": kind, "name": name, "package": package}
    values["Name"] = "".join(map(str.capitalize, words)) + kind.title()
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "experiment.toml": f"{kind}.toml",
        f"src/{package}/__init__.py": f"{kind}.py",
        f"tests/test_{package}.py": "test.py",
    }
    for target, template in files.items():
        text = (TEMPLATES / f"{template}.txt").read_text("utf-8")
        write_whole(folder / target, Template(text).substitute(values))
    if kind == "loader":
        _write_example(folder / "src" / package / "example", name)
    return folder


def _write_example(folder: Path, name: str) -> None:
    from PIL import Image

    from sonoselect.commands.checks.phantoms import phantoms

    folder.mkdir()
    with (folder / f"{name}.index").open("w", newline="") as file:
        (index := csv.writer(file)).writerow(["scan", "patient", "diagnosis"])
        for sample in phantoms():
            index.writerow([sample.name, sample.patient, sample.label])
            for pixels, end in ((sample.image, "scan"), (sample.masks[0], "mask")):
                assert not isinstance(pixels, Path | tuple)
                Image.fromarray(pixels).save(folder / f"{sample.name}.{end}.png")
