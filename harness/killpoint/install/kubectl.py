"""Runs the pinned kubectl on files alone, with no way to a cluster or to the network."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from killpoint import programs
from killpoint.base.errors import KillpointError

_NO_PROXY = "http://127.0.0.1:99999"  # there is no such port, so a download fails before it connects
# Nothing is inherited: with no PATH there is no git and no plugin, and with no HOME no preferences.
_ENV = {"KUBECONFIG": os.devnull, "HTTP_PROXY": _NO_PROXY, "HTTPS_PROXY": _NO_PROXY}


def run(*arguments: str, stdin: str = "", overrides: Mapping[str, Path]) -> subprocess.CompletedProcess[str]:
    """Its stderr may quote a Secret, and must not be shown."""
    program = programs.find("kubectl", overrides)
    try:
        done = subprocess.run(
            [program, *arguments],
            input=stdin,
            env=_ENV,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise KillpointError(f"cannot start {program}: {error.strerror}") from error
    if done.returncode not in (0, 1):
        raise KillpointError(f"{program} ended with status {done.returncode} while it read a manifest")
    return done
