"""A run's folder: finished results at the top, and unfinished work by fingerprint below."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from sonoselect.base.errors import SonoselectError
from sonoselect.evaluation.record import FORMAT, FoldRecord, Record
from sonoselect.evaluation.splits import Split
from sonoselect.io.files import refuse_to_overwrite, write_whole

RECORD, UNFINISHED = "record.json", ".unfinished"


class _Versioned(BaseModel):
    format: int


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    try:
        text = path.read_bytes()
        if (version := _Versioned.model_validate_json(text).format) > FORMAT:
            raise SonoselectError(
                f"{path} has format {version}, and this release reads {FORMAT}. Upgrade sonoselect."
            )
        return Record.model_validate_json(text)
    except OSError as error:
        raise SonoselectError(
            f"{folder} is not the folder of a finished run: it has no {RECORD}. Check the path, or "
            "run its command again to finish it."
        ) from error
    except ValidationError as error:
        raise SonoselectError(f"{path} is damaged. Restore it, or run again.") from error


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse, before any work, a place that holds something other than a run."""
    if folder.is_file():
        raise SonoselectError(f"--out {folder} is a file. Give a folder.")
    if not ((folder / RECORD).exists() or (folder / UNFINISHED).exists()):
        refuse_to_overwrite(folder, overwrite)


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
