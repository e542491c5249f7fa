"""What the first use of the schedulers costs."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks import release
from benchmarks.bench import Bench, Row
from killpoint.programs.pins import SCHEDULERS


def _cold(bench: Bench, pins: list[Path]) -> float:
    """Go's modules and the control plane are downloaded first, so only the compiler is timed."""
    for folder in pins:
        subprocess.run(["go", "list", "-deps", "tool"], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    bench.env |= {"GOCACHE": str(bench.folder / "go"), "KILLPOINT_CACHE": str(bench.folder / "cache")}
    bench.command("doctor", "--install", "--with", "none")
    return bench.command("doctor", "--install").seconds


def schedulers(bench: Bench) -> Iterator[Row]:
    with Bench(is_release=True) as earlier:
        baseline = _cold(earlier, [release.install() / "fixtures/programs" / name for name in SCHEDULERS])
    seconds = _cold(bench, [module.folder for module in SCHEDULERS.values()])
    yield Row("compiling the three schedulers, cold, against the release", "s", seconds, baseline, most=0.6)
