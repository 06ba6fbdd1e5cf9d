"""The folder that holds an installation's database, key and working state."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs


def home_folder() -> Path:
    """The home, made if need be so that only its owner can enter."""
    home = Path(os.environ.get("SCHEDAPP_HOME") or platformdirs.user_data_dir("schedapp")).expanduser().absolute()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def secret_key(home: Path) -> str:
    if key := os.environ.get("SCHEDAPP_SECRET_KEY"):
        return key
    path = home / "secret.key"
    if not path.exists():
        # Linked into place, so that processes starting together agree on one complete key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft:
            draft.write(secrets.token_urlsafe(48) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()
