"""A script that enters a pod's network, lays its volumes over this machine's files, and becomes its program.

    enter_pod.py SETTINGS.json PROGRAM ARGUMENT...

It runs without site-packages, so it imports only what needs none.
"""

import contextlib
import json
import os
import signal
import socket
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[2]))

from killpoint.process import namespaces as ns


def _bind(source: Path, target: Path) -> None:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        (target.mkdir if source.is_dir() else target.touch)()
    ns.libc("mount", bytes(source), bytes(target), None, ns.BIND | ns.REC, None)


def _tmpfs(target: Path) -> None:
    ns.libc("mount", b"tmpfs", bytes(target), b"tmpfs", 0, None)


def _shadow(folder: Path, target: Path) -> None:
    """The same entries in a folder of our own, so that no mount point is made on this machine."""
    _tmpfs(target)
    for entry in folder.iterdir():
        with contextlib.suppress(OSError):  # it has gone, or is not for this user
            if entry.is_symlink():
                (target / entry.name).symlink_to(entry.readlink())
            else:
                _bind(entry, target / entry.name)


def _new_root(stage: Path, given: dict[str, str], visible: list[str]) -> Path:
    mounts = {Path(os.path.realpath(target)): Path(source) for target, source in given.items()}

    def is_covered(path: Path) -> bool:
        return any(parent in mounts for parent in path.parents)

    missing = [target for target in mounts if not (is_covered(target) or os.path.exists(target))]  # noqa: PTH110
    mounts = {path: path for path in map(Path.resolve, map(Path, visible)) if is_covered(path)} | mounts
    _tmpfs(stage)
    ns.libc("mount", None, bytes(stage), None, ns.UNBINDABLE, None)  # or each bind would copy the new root
    _bind(Path("/"), root := stage / "root")
    for folder in sorted({next(filter(os.path.exists, target.parents)) for target in missing}):
        _shadow(folder, root / folder.relative_to("/"))
    for target in sorted(mounts):
        try:
            _bind(mounts[target], root / target.relative_to("/"))
        except OSError:
            if (
                mounts[target] != target
            ):  # otherwise it is this machine's, and has gone or is not for this user
                raise
    return root


def main(file: Path, argv: list[str]) -> None:
    settings, folder = json.loads(file.read_bytes()), Path.cwd()
    hub = f"/proc/{settings['hub']}"
    if os.geteuid():
        ns.join(f"{hub}/ns/user", ns.NEWUSER)
    ns.join(f"{hub}/fd/{settings['descriptor']}", ns.NEWNET)
    ns.libc("unshare", ns.NEWNS | ns.NEWUTS)
    ns.libc("mount", None, b"/", None, ns.REC | ns.SLAVE, None)
    socket.sethostname(settings["hostname"])
    os.chroot(_new_root(Path(settings["stage"]), settings["mounts"], settings["visible"]))
    os.chdir(folder)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and a program would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), sys.argv[2:])
    except OSError as error:
        print(f"killpoint cannot start {sys.argv[2]} in its pod: {error}", file=sys.stderr)
        sys.exit(128)
