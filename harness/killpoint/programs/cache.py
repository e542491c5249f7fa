"""The user's cache. An entry is a folder that is either whole or absent."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock
import platformdirs

from killpoint.base.errors import Unavailable
from killpoint.base.progress import step
from killpoint.process import processes


def root() -> Path:
    return Path(os.environ.get("KILLPOINT_CACHE") or platformdirs.user_cache_dir("killpoint")).absolute()


def has(key: str) -> bool:
    return os.path.isdir(root() / key)  # noqa: PTH112 - Path.is_dir raises when the cache is unreadable


def entry(key: str, fill: Callable[[Path], None]) -> Path:
    """The entry's folder. If there is none yet, `fill` is given an empty one first."""
    folder = root() / key
    if has(key):
        return folder
    with locked(key):
        if not has(key):
            _make(folder, fill)
    return folder


@contextlib.contextmanager
def locked(key: str) -> Iterator[None]:
    try:
        (root() / ".locks").mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(root() / ".locks" / key)
        with step(f"Waiting for another killpoint to get {key}"):
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise Unavailable(
            f"cannot write to the cache {root()} (KILLPOINT_CACHE names another folder): {error}"
        ) from error


def _make(folder: Path, fill: Callable[[Path], None]) -> None:
    prefix = f".partial-{folder.name}-"
    for stale in folder.parent.glob(f"{prefix}*"):  # the machine went down during an earlier try
        shutil.rmtree(stale, ignore_errors=True)
    staging = processes.scratch(prefix, folder.parent)
    try:
        partial = staging / "entry"
        partial.mkdir()
        fill(partial)
        partial.rename(folder)
    finally:
        processes.discard(staging)
