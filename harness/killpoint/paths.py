"""Where the data that ships with killpoint lives."""

from importlib import resources
from pathlib import Path


def fixture(*parts: str) -> Path:
    return Path(str(resources.files("killpoint.fixtures"))).joinpath(*parts)
