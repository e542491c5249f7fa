"""The system calls for Linux namespaces. Scripts that run without site-packages import it."""

import ctypes
import os

NEWNS, NEWUTS, NEWUSER, NEWNET = 0x20000, 0x4000000, 0x10000000, 0x40000000
BIND, REC, UNBINDABLE, SLAVE = 0x1000, 0x4000, 0x20000, 0x80000


def libc(function: str, *arguments: bytes | int | None) -> None:
    words = (ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments)
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*words):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def write(path: str, content: str) -> None:
    with open(path, "w") as file:  # noqa: PTH123
        file.write(content)


def unshare(flags: int) -> None:
    """Anyone but root needs a user namespace for it, and keeps their own ids there."""
    user, group = os.geteuid(), os.getegid()
    libc("unshare", flags | (NEWUSER if user else 0))
    if user:
        write("/proc/self/setgroups", "deny")
        write("/proc/self/uid_map", f"{user} {user} 1")
        write("/proc/self/gid_map", f"{group} {group} 1")


def join(path: str, kind: int) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        libc("setns", descriptor, kind)
    finally:
        os.close(descriptor)
