"""Installs one release of a program in killpoint's cache."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from string import Template

from corpus.runner.records import Install
from killpoint import programs
from killpoint.programs import cache, conda, pins

_SITE = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
# Debug information only makes the build slower.
_FLAGS = ("-mod=readonly", "-buildvcs=false", "-trimpath", "-gcflags=all=-dwarf=false", "-ldflags=-s -w")


def fill(text: str, variables: Mapping[str, str]) -> str:
    return Template(text).substitute(variables)


def install(wanted: Install, version: str) -> dict[str, str]:
    """Returns the variables with which the program runs, and which a sweep's arguments may name."""
    variables = {"VERSION": version}
    requirements = [fill(each, variables) for each in wanted.pip]
    module = fill(wanted.module, variables)
    digest = hashlib.sha256(f"{wanted.model_dump_json()} {requirements} {module} {_SITE}".encode())
    # A virtual environment cannot be moved, so a file says that the folder is whole.
    folder = cache.root() / f"corpus-{digest.hexdigest()[:12]}"
    whole = folder / "installed"
    tools = [folder / "bin", *(programs.find(name, version=version).parent for name in wanted.pinned)]
    if requirements:
        variables["SITE"] = str(folder / _SITE)
    if module:
        variables["SOURCE"] = json.loads(_go("mod", "download", "-json", module))["Dir"]
    with_state = variables | {"STATE": str(folder / "state")}
    variables |= {name: fill(value, with_state) for name, value in wanted.env.items()}
    variables["PATH"] = os.pathsep.join([*map(str, tools), os.environ["PATH"]])
    variables["PYTHONDONTWRITEBYTECODE"] = ""  # the program starts once or twice in every trial

    with cache.locked(folder.name):
        if not whole.exists():
            shutil.rmtree(folder, ignore_errors=True)
            if requirements:
                _pip_install(folder, requirements)
            (folder / "state").mkdir(parents=True)
            for name, package in wanted.build.items():
                _go("build", "-C", variables["SOURCE"], *_FLAGS, "-o", str(folder / "bin" / name), package)
            if wanted.prepare:
                command = shlex.split(wanted.prepare)
                subprocess.run(command, env=os.environ | variables, check=True, stdout=subprocess.DEVNULL)
            whole.touch()
    return variables


def _pip_install(folder: Path, requirements: list[str]) -> None:
    """With uv, because pip backtracks for hours on some of these."""
    uv = (sys.executable, "-m", "uv", "--quiet")
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", folder, *requirements], check=True)


def _go(*arguments: str) -> str:
    package = pins.PACKAGES["go"]
    go = shutil.which("go") or conda.install(package) / package.programs["go"]
    env = os.environ | {"CGO_ENABLED": "0", "GOWORK": "off", "GOGC": "400"}
    return subprocess.check_output([go, *arguments], cwd=tempfile.gettempdir(), env=env, text=True)
