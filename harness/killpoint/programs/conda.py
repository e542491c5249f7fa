"""Downloads a pinned conda-forge package. The pin names the file, so nothing is solved."""

import os
import platform
import re
from pathlib import Path

from killpoint.base.errors import Unavailable
from killpoint.base.progress import step
from killpoint.programs import cache
from killpoint.programs.pins import Package

_TIMEOUT_SECONDS = 900


def install(package: Package) -> Path:
    return cache.entry(package.key, lambda folder: _download(package, folder))


def _download(package: Package, folder: Path) -> None:
    machine = f"{platform.system()} {platform.machine()}"
    if machine != "Linux x86_64":
        raise Unavailable(f"{package.name} is pinned for Linux x86_64 only, and this is {machine}")

    # They are slow to import, and with a warm cache the cluster starts without them.
    from rattler import Channel, Client, package_streaming

    from killpoint.base import loop

    channel = os.environ.get("KILLPOINT_CONDA_CHANNEL") or "conda-forge"
    file = f"{package.name}-{package.version}-{package.build}.{package.format}"

    async def fetch() -> bytes:
        url = f"{Channel(channel).base_url.rstrip('/')}/linux-64/{file}"
        client = Client.default_client(max_retries=2, timeout=_TIMEOUT_SECONDS)
        sha256, _ = await package_streaming.download_and_extract(client, url, folder)
        return sha256

    with step(f"Downloading {package.name} {package.version}", estimate=5):
        try:
            sha256 = loop.run(fetch()).hex()
        except Exception as error:  # rattler's errors have no common base
            message = f"the download of {file} from {channel} failed: {' '.join(str(error).split())}"
            raise Unavailable(f"{_redacted(message)} (KILLPOINT_CONDA_CHANNEL names a mirror)") from error
        if sha256 != package.sha256:
            raise Unavailable(
                _redacted(f"{file} from {channel} has the SHA-256 {sha256}, not the pinned {package.sha256}")
            )


def _redacted(text: str) -> str:
    """A mirror's address may hold a password or a token, and this text ends up in reports."""
    return re.sub(r"(?<=://)[^/@\s]+@|(?<=/t/)[^/\s]+", "***", text)
