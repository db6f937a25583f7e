"""Keyed pseudonyms. Without the key, nobody can test a guess at the name behind one."""

import hmac
import os
import secrets
from pathlib import Path

import platformdirs
from filelock import FileLock

from sonoselect.base.errors import SonoselectError

KEY_BYTES, DIGITS = 32, 12


def key_file() -> Path:
    """Not in the project or the cache, since those get shared and cleared."""
    default = Path(platformdirs.user_config_dir("sonoselect"), "pseudonyms.key")
    return Path(os.environ.get("SONOSELECT_KEY_FILE") or default)


class Pseudonyms:
    """`names` holds, by pseudonym, all that it was asked for."""

    def __init__(self) -> None:
        self._key = _key(key_file())
        self.names: dict[str, str] = {}

    def __call__(self, kind: str, name: str) -> str:
        code = hmac.digest(self._key, ascii((kind, name)).encode(), "sha256").hex()
        pseudonym = f"{kind}-{code[:DIGITS]}"
        self.names[pseudonym] = name
        return pseudonym


def _key(file: Path) -> bytes:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{file}.lock"):
            if not file.exists():
                (partial := Path(f"{file}.part")).touch(mode=0o600)
                partial.write_text(secrets.token_hex(KEY_BYTES))
                partial.replace(file)
    if len(key := file.read_bytes().strip()) < KEY_BYTES:
        raise SonoselectError(
            f"{file} is too short for a key. Restore it, or delete it to get a new one"
        )
    return key
