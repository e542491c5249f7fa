"""A script that runs a program with `bind` and `listen` refused: no_listen.py [PROGRAM [ARGUMENT...]].

With no program it only tests that it can. A seccomp filter needs no privilege, and, unlike a network
namespace, leaves the API server within reach. It runs without site-packages.
"""

import ctypes
import errno
import os
import struct
import sys

# The audit architecture, and the numbers of bind and listen.
_MACHINES = {"x86_64": (0xC000003E, 49, 50), "aarch64": (0xC00000B7, 200, 201)}
_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EACCES
_X32_CALLS = 0x40000000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _MODE_FILTER = 22, 38, 2


def _install_filter() -> None:
    machine = os.uname().machine
    if machine not in _MACHINES:
        raise OSError(errno.ENOSYS, f"there is no filter for {machine}")
    architecture, bind, listen = _MACHINES[machine]
    # (operation, instructions to skip if true, if false, operand). Other ABIs number their calls
    # differently, so they are refused outright.
    program = [
        (_LOAD, 0, 0, 4),  # the call's architecture
        (_JUMP_IF_EQUAL, 0, 5, architecture),
        (_LOAD, 0, 0, 0),  # its number
        (_JUMP_IF_AT_LEAST, 3, 0, _X32_CALLS),
        (_JUMP_IF_EQUAL, 2, 0, bind),
        (_JUMP_IF_EQUAL, 1, 0, listen),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _REFUSE),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    if prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(
        _PR_SET_SECCOMP, _MODE_FILTER, ctypes.addressof(header), 0, 0
    ):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def main(argv: list[str]) -> None:
    try:
        _install_filter()
    except OSError as error:
        sys.exit(f"cannot install a seccomp filter: {error.strerror}")
    if argv:
        try:
            os.execv(argv[0], argv)
        except OSError as error:
            sys.exit(f"cannot run {argv[0]}: {error.strerror}")


if __name__ == "__main__":
    main(sys.argv[1:])
