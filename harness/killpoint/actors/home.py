"""The home that a subject sees: the user's own, but with the trial's kubeconfig as ~/.kube/config.

A mount namespace lays the trial's folder over ~/.kube. Where the host allows none, HOME names a folder of
links to what the user's home holds. As a script, this saves what a subject added there, if killpoint dies.
"""

import atexit
import contextlib
import functools
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from killpoint.process import processes

_first_look = threading.Lock()  # trials start side by side


class Home:
    def __init__(self) -> None:
        self._folder = processes.scratch()
        self._linked: Path | None = None  # the home that the folder has links to
        self._undo = contextlib.ExitStack()

    def enter(self, env: dict[str, str], kubeconfig: Path | None) -> dict[Path, Path]:
        """Before each start. Returns the mounts that the subject needs, and sets HOME where they won't do."""
        (kube := self._folder / ".kube").mkdir(exist_ok=True)
        (kube / "config").unlink(missing_ok=True)
        if kubeconfig:
            (kube / "config").symlink_to(kubeconfig.absolute())
        home = Path(env.get("HOME") or _account_home()).absolute()
        # The JVM, Go's os/user and a program with no HOME go by the account's home.
        with _first_look:
            homes = {home, _account_home()} if _may_mount() else set()
            mounts = {each / ".kube": kube for each in homes if _has_mount_point(each)}
        if home / ".kube" not in mounts:
            self._link(home)
            env["HOME"] = str(self._folder)
        return mounts

    def _link(self, home: Path) -> None:
        if self._linked is None:
            undo = self._undo.enter_context(processes.Undo())
            undo.on_death([sys.executable, "-m", __name__, str(self._folder), str(home)])
        self._linked = home
        _save(self._folder, home)
        with contextlib.suppress(OSError):  # an account may have no home
            for entry in home.iterdir():
                with contextlib.suppress(FileExistsError):
                    (self._folder / entry.name).symlink_to(entry)

    def close(self) -> None:
        with self._undo:
            if self._linked:
                _save(self._folder, self._linked)
        processes.discard(self._folder)


def _account_home() -> Path:
    import pwd  # not on every system that can read a stored run

    with contextlib.suppress(KeyError):  # a container's user may have no account
        return Path(pwd.getpwuid(os.getuid()).pw_dir)
    return Path(os.devnull)


def _may_mount() -> bool:
    # In a user namespace a setuid program such as sudo does not work, so there is a way out.
    return not os.environ.get("KILLPOINT_NO_NAMESPACE") and _host_allows_mounts()


@functools.cache
def _host_allows_mounts() -> bool:
    folder = processes.scratch()
    try:
        argv, mounts = [sys.executable, "-V"], {folder: folder}
        processes.Process(argv, env={}, cwd=folder, output=subprocess.DEVNULL, mounts=mounts).kill()
    except OSError:
        return False
    finally:
        processes.discard(folder)
    return True


@functools.cache
def _has_mount_point(home: Path) -> bool:
    """A home with no .kube has an empty one until killpoint exits."""
    import fcntl

    def remove() -> None:
        with contextlib.suppress(OSError):  # another killpoint uses it, or it is no longer empty
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            (home / ".kube").rmdir()

    try:
        is_new = False
        with contextlib.suppress(FileExistsError):
            (home / ".kube").mkdir(mode=0o700)
            is_new = True
        held = os.open(home / ".kube", os.O_RDONLY | os.O_DIRECTORY)
        fcntl.flock(held, fcntl.LOCK_SH)
    except OSError:
        return False
    if is_new:
        atexit.register(remove)
    return True


def _save(links: Path, home: Path) -> None:
    """Move what the subject made beside the links into the real home."""
    for entry in links.iterdir():
        target = home / entry.name
        if entry.name == ".kube" or (entry.is_symlink() and entry.readlink() == target):
            continue
        with contextlib.suppress(OSError):  # the subject could not have written it there either
            if entry.is_dir() and not entry.is_symlink() and target.is_dir():  # another trial made it too
                shutil.copytree(entry, target, symlinks=True, dirs_exist_ok=True)
                shutil.rmtree(entry)
            elif not target.is_dir():
                shutil.move(entry, target)


if __name__ == "__main__":
    _save(*map(Path, sys.argv[1:]))
