"""Installs real programs for the tests of the corpus."""

import os
import shutil
import subprocess
import sys

from command import CORPUS


def pip_install(folder, *requirements):
    """Returns the variables that run the new environment. pip cannot resolve Airflow, so uv installs."""
    tools = folder / "bin"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([tools / "pip", "install", "--quiet", "uv"], check=True)
    subprocess.run([tools / "uv", "pip", "install", "--quiet", "--python", folder, *requirements], check=True)
    return {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": ""}


def with_chart(name, chart, folder):
    """A copy of a folder of the corpus, with the link to its chart that the subject file asks for."""
    copy = shutil.copytree(CORPUS / name, folder / name, ignore=shutil.ignore_patterns("bin", "chart"))
    (copy / "chart").symlink_to(chart)
    return copy
