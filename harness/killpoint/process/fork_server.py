"""A script that imports a Python program once, and forks it for each request on its standard input.

It imports the standard library only, so that a fork holds no more than the program's own start would.
"""

import codecs
import contextlib
import gc
import json
import os
import pkgutil
import signal
import socket
import sys
from collections.abc import Callable

MAX_REQUEST = 2**17


def _become(request: bytes, output: int) -> None:
    argv, env, cwd = json.loads(request)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[:] = argv


def _wait_for(pid: int, answers: int) -> None:
    """The child stays unreaped until killpoint hangs up, so that no stranger can be given its id."""
    with contextlib.suppress(OSError):
        result = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        assert result
        status = result.si_status if result.si_code == os.CLD_EXITED else -result.si_status
        os.write(answers, b"status %d" % status)
        os.read(answers, 1)
    os.waitpid(pid, 0)


def serve(main: Callable[[], int]) -> int:
    """Returns in the server when killpoint hangs up, and in each fork with the program's status."""
    requests = socket.socket(fileno=os.dup(0))
    # A fork that kept the socket open would hide the server's death.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    codecs.lookup("idna")  # the first connection would import it
    gc.freeze()  # or a collection would copy every page
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, MAX_REQUEST, 2)
        if not request:
            return 0
        output, answers = descriptors
        if os.fork():
            os.close(output)
            os.close(answers)
            continue
        requests.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        if pid := os.fork():
            os.close(output)
            _wait_for(pid, answers)
            os._exit(0)
        os.setsid()
        os.write(answers, b"pid %d" % os.getpid())
        _become(request, output)
        return main()


if __name__ == "__main__":
    sys.exit(serve(pkgutil.resolve_name(sys.argv[1])))
