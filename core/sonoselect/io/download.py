"""Fetching a public set: verified, unpacked, and never over a file that is already there."""

import hashlib
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from sonoselect.base.errors import SonoselectError, some
from sonoselect.base.loader import Download

_TIMEOUT_S = 60


def download(files: Sequence[Download], folder: Path) -> None:
    """Get each file that `folder` lacks, and unpack the zip archives into it.

    Archives are kept, so a second call needs no network and restores what was deleted.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            path = folder / file.file_name
            if not path.exists():
                _fetch(file, folder)
            elif _sha256(path) != file.sha256.lower():
                raise SonoselectError(
                    f"{path}: it is there already, but is not the published file. "
                    "Move it away, or choose another folder."
                )
            if path.suffix.lower() == ".zip":
                _unpack(path, folder)
    except OSError as error:
        raise SonoselectError(
            f"{error.filename or folder}: {error.strerror or error}. "
            "Choose a folder that you can write to and that has room."
        ) from None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fetch(file: Download, folder: Path) -> None:
    import pooch
    from requests import HTTPError, RequestException

    by_hand = f"or save it from a browser as {folder / file.file_name} and run this again."
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_S, chunk_size=1 << 20)
    pooch.get_logger().setLevel("WARNING")
    try:
        # pooch moves the file into place only once its checksum is right.
        pooch.retrieve(file.url, f"sha256:{file.sha256}", file.file_name, folder, None, downloader)
    except HTTPError as error:
        raise SonoselectError(f"{file.url}: {error}. Try later, {by_hand}") from None
    except RequestException as error:
        raise SonoselectError(
            f"{file.url}: the download failed ({type(error).__name__}). "
            f"Check the connection and any proxy, {by_hand}"
        ) from None
    except ValueError:
        raise SonoselectError(
            f"{file.url}: what came has not the published checksum, so it was discarded. "
            f"Try again, {by_hand}"
        ) from None


def _unpack(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            targets = {
                _target(path, member.filename, folder): member
                for member in archive.infolist()
                if not member.is_dir() and not member.filename.startswith("__MACOSX/")
            }
            present = {target for target in targets if target.exists()}
            if changed := [t for t in present if zlib.crc32(t.read_bytes()) != targets[t].CRC]:
                raise SonoselectError(
                    f"{path}: it was not unpacked, because it would overwrite "
                    f"{some(sorted(map(str, changed)))}. Move these away, or choose another folder."
                )
            # Whole files are moved into place, so an interruption leaves none half written.
            with tempfile.TemporaryDirectory(dir=folder, prefix=".unpacking-") as scratch:
                for target in targets.keys() - present:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(archive.extract(targets[target], scratch), target)
    except zipfile.BadZipFile as error:
        raise SonoselectError(f"{path}: {error}. Unpack it by hand.") from None


def _target(archive: Path, member: str, folder: Path) -> Path:
    name = PurePosixPath(member.replace("\\", "/"))
    if name.is_absolute() or ".." in name.parts or ":" in name.parts[0]:
        raise SonoselectError(f'{archive}: "{member}" lies outside the folder. Do not unpack it.')
    return folder / name
