"""Where the data that ships with killpoint lives, and where it keeps a cluster."""

import functools
import os
import sysconfig
from importlib import resources
from pathlib import Path

import platformdirs


def fixture(*parts: str) -> Path:
    return Path(str(resources.files("killpoint.fixtures"))).joinpath(*parts)


def kept(back_end: str) -> Path:
    # Not in the cache: CI services copy that, and here are credentials.
    root = os.environ.get("KILLPOINT_STATE") or platformdirs.user_state_dir("killpoint")
    return Path(root, f"kept-{back_end}").absolute()


@functools.cache
def scripts_folder() -> str:
    return sysconfig.get_path("scripts")
