"""A run's folder: finished results at the top, and unfinished work by fingerprint below."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout
from pydantic import ValidationError
from pydantic_core import from_json

from sonoselect.base.errors import SonoselectError
from sonoselect.evaluation.perturbations import A_THIRD
from sonoselect.evaluation.record import FORMAT, FoldRecord, Record
from sonoselect.evaluation.splits import Split
from sonoselect.io.documents import Document
from sonoselect.io.files import require_format, write_whole

RECORD, EXPERIMENT, UNFINISHED = "record.json", "experiment.toml", ".unfinished"


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    try:
        stored = from_json(path.read_bytes())
        if require_format(path, stored["format"], FORMAT) == 1:
            _upgrade_from_1(stored)
        return Record.model_validate(stored)
    except OSError as error:
        raise SonoselectError(
            f"{folder} is not the folder of a finished run: it has no {RECORD}. Check the path, or "
            "run its command again to finish it."
        ) from error
    except (KeyError, TypeError, ValueError) as error:
        raise SonoselectError(f"{path} is damaged. Restore it, or run again.") from error


def _upgrade_from_1(stored: Document) -> None:
    stored["no_lesion"] = "normal" if "normal" in stored["classes"] else None
    stored["shortcuts"] = [note for note in stored["notes"] if note.startswith("Shortcut")]
    for answer in (each for fold in stored["folds"] for each in fold["answers"].values()):
        answer["perturbed"] = answer.pop("spoiled")
        if (third := answer["perturbed"].pop("a third of outlines spoiled", None)) is not None:
            answer["perturbed"] = {A_THIRD: third} | answer["perturbed"]


def is_run_folder(folder: Path) -> bool:
    return (folder / RECORD).exists() or (folder / UNFINISHED).exists()


class RunFolder:
    def __init__(self, path: Path, fingerprint: str) -> None:
        self.path, self._fingerprint = path, fingerprint
        self.work = path.absolute() / UNFINISHED / fingerprint

    def finished(self, overwrite: bool) -> Record | None:
        """The record, if this very run has finished here before."""
        if overwrite or not (self.path / RECORD).exists():
            return None
        record = read_record(self.path)
        if record.fingerprint != self._fingerprint:
            raise SonoselectError(
                f"{self.path} holds a finished run of another experiment, data or code. Choose "
                "another --out, or pass --overwrite."
            )
        return record

    @contextmanager
    def claimed(self) -> Iterator[str]:
        """The run's id, which outlives interruptions, while no other process may work here."""
        self.work.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.work.parent / "lock", timeout=1):
                if not (self.work / "id").exists():
                    write_whole(self.work / "id", uuid4().hex)
                yield (self.work / "id").read_text()
        except Timeout as error:
            raise SonoselectError(
                f"another run is at work in {self.path}. Wait for it, or choose another --out."
            ) from error

    def saved_fold(self, split: Split) -> FoldRecord | None:
        try:
            return FoldRecord.model_validate_json(self._fold_file(split).read_bytes())
        except (OSError, ValidationError):
            return None

    def save_fold(self, split: Split, fold: FoldRecord) -> None:
        write_whole(self._fold_file(split), fold.model_dump_json())
        shutil.rmtree(self.work / str(split.seed), ignore_errors=True)

    def tidy(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
        if not any(each.is_dir() for each in self.work.parent.glob("*")):
            shutil.rmtree(self.work.parent, ignore_errors=True)

    def _fold_file(self, split: Split) -> Path:
        return self.work / f"{split.seed}.json"
