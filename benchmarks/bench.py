"""Runs the `killpoint` command in a folder of its own, and words what was measured."""

import contextlib
import itertools
import os
import select
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import psutil

from benchmarks import release
from killpoint import programs
from killpoint.model.history import History
from killpoint.process import processes
from killpoint.results.store import Store

CORPUS = Path(__file__).parent.parent / "corpus"
CLIENTS = Path(__file__).with_name("clients.py")
_BIN = Path(sys.executable).parent


def client(*arguments: object) -> list[str]:
    return [sys.executable, str(CLIENTS), *map(str, arguments)]


def _amount(value: float, unit: str) -> str:
    return f"{value:.3g} {unit}" if value < 999.5 else f"{value:,.0f} {unit}"


@dataclass(frozen=True)
class Row:
    HEADERS: ClassVar = ("measure", "killpoint", "baseline", "ratio", "target", "holds")

    measure: str
    unit: str
    value: float
    baseline: float | None = None
    most: float | None = None  # of the ratio, or of the value if there is no baseline
    least: float | None = None  # how many times faster

    def cells(self) -> list[str]:
        value = _amount(self.value, self.unit)
        if self.baseline is None:
            target, holds = f"≤ {self.most} {self.unit}", self.value <= (self.most or 0)
            return [
                self.measure,
                value,
                "",
                "",
                *([target, "yes" if holds else "NO"] if self.most else ["", ""]),
            ]
        ratio = self.baseline / self.value if self.least else self.value / self.baseline
        target = f"≥ {self.least}" if self.least else f"≤ {self.most}"
        holds = ratio >= self.least if self.least else ratio <= (self.most or 0)
        baseline = _amount(self.baseline, self.unit)
        return [self.measure, value, baseline, f"{ratio:.2f}", target, "yes" if holds else "NO"]


@dataclass(frozen=True)
class Cost:
    began: float  # since the epoch
    seconds: float
    megabytes: float  # the peak resident size of the harness's own process
    others_seconds: float  # the processor time of all else, which on an idle machine is what it started


@dataclass(frozen=True)
class Ran(Cost):
    store: Store

    def histories(self) -> list[tuple[float, History]]:
        """Each with the moment at which it was stored, oldest first."""
        files = sorted((f.stat().st_mtime, f.name) for f in (self.store.folder / "histories").iterdir())
        return [(at, self.store.history(f"histories/{name}")) for at, name in files]


def own_seconds(history: History) -> float:
    """From the subject's start to its exit, or to the fault that kills it."""
    ends = [history.exits[0].at, *history.fired().values()]
    return min(ends) - history.starts[0].at


class Bench:
    def __init__(self, *, is_release: bool = False) -> None:
        self._bin = release.install() / ".venv/bin" if is_release else _BIN

    def __enter__(self) -> Self:
        self.cwd = self.folder = processes.scratch()
        self.kubectl = programs.find("kubectl")
        path = os.pathsep.join([str(self._bin), str(_BIN), str(self.kubectl.parent), os.environ["PATH"]])
        self.env = processes.child_env({"PATH": path, "KILLPOINT_STATE": str(self.folder / "state")})
        self.kubeconfig = self.folder / "state/kept-local/kubeconfig"
        self._numbers = itertools.count()
        return self

    def __exit__(self, *_: object) -> None:
        self.command("cluster", "down", status=None)
        processes.discard(self.folder)

    def keep_cluster(self, *options: str) -> None:
        self.command("cluster", "up", *options)

    def command(self, *arguments: object, status: int | None = 0) -> Cost:
        """A run that went wrong measures nothing."""
        log, argv = self.folder / "log", [str(self._bin / "killpoint"), *map(str, arguments)]
        began, before, peak, own = time.time(), _busy_seconds(), 0, 0.0
        with log.open("wb") as output:
            process = subprocess.Popen(argv, cwd=self.cwd, env=self.env, stdout=output, stderr=output)
            waiter = os.pidfd_open(process.pid)
            with contextlib.suppress(IndexError):  # it has just ended
                while not select.select([waiter], [], [], 0.1)[0]:
                    peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
                    own = sum(psutil.Process(process.pid).cpu_times()[:2])
            os.close(waiter)
            ended = process.wait()
        if status not in (None, ended):
            sys.exit(f"{' '.join(argv[1:])} ended with status {ended}:\n{log.read_text()}")
        return Cost(began, time.time() - began, peak * 1024 / 1e6, _busy_seconds() - before - own)

    def run(self, verb: str, *arguments: object, status: int | None = 0) -> Ran:
        out = self.folder / f"run-{next(self._numbers)}"
        return Ran(**vars(self.command(verb, "--out", out, *arguments, status=status)), store=Store(out))


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq
