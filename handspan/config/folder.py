"""The store's folder: what lies where, and keeping it private."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

DATABASE = "handspan.duckdb"
SPOOL = "spool"
NOTES = "notes"
CACHE = "cache"
SHIPPER_LOCK = "shipper.lock"
KEY_VARIABLE = "HANDSPAN_HASH_KEY"
_KEY = "hash.key"


def prepare(store: Path) -> None:
    """Makes the folder, readable by its owner alone and ignored by git.

    A folder that holds other files is the user's own, so only our part of it is made private.
    """
    spool = store / SPOOL
    if spool.is_dir():
        return
    store.mkdir(mode=0o700, parents=True, exist_ok=True)
    ours = {entry.name for entry in store.iterdir()} <= {".gitignore", SPOOL, NOTES, DATABASE, _KEY}
    if ours:
        with suppress(PermissionError):
            store.chmod(0o700)
    patterns = "*\n" if ours else f"/{SPOOL}/\n/{NOTES}/\n/{DATABASE}*\n/{_KEY}\n"
    # A full disk or a kill may have left it empty.
    if not (ignore := store / ".gitignore").exists() or not ignore.stat().st_size:
        ignore.write_text(patterns)
    spool.mkdir(mode=0o700, exist_ok=True)


def hash_key(store: Path) -> bytes:
    """The secret that values are hashed with: one for the store, whichever process asks first."""
    if given := given_hash_key():
        return given
    path = store / _KEY
    if not path.exists():
        draft = _drafted(store, os.urandom(32))
        try:
            with suppress(FileExistsError):
                path.hardlink_to(draft)
        finally:
            draft.unlink()
    return path.read_bytes()


def given_hash_key() -> bytes | None:
    """A secret that several machines share. It is never written down."""
    secret = os.environ.get(KEY_VARIABLE, "").strip()
    return hashlib.sha256(os.fsencode(secret)).digest() if secret else None


def existing_hash_key(store: Path) -> bytes | None:
    return (store / _KEY).read_bytes() if (store / _KEY).exists() else None


def replace_hash_key(store: Path, key: bytes) -> None:
    _drafted(store, key).replace(store / _KEY)


def _drafted(store: Path, key: bytes) -> Path:
    prepare(store)
    handle, draft = tempfile.mkstemp(dir=store / SPOOL)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(key)
    except OSError:
        Path(draft).unlink()
        raise
    return Path(draft)
