"""Runs suite files under pytest, in this process and with none of the user's pytest settings."""

import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import pytest

from killpoint.base.documents import suggest
from killpoint.base.errors import KillpointError, UsageError
from killpoint.config import conformance
from killpoint.engine.run import Run
from killpoint.engine.sweep import Sweep
from killpoint.model.job import Job
from killpoint.pytest_plugin import plugin
from killpoint.pytest_plugin.session import Session
from killpoint.results.models import Shard

_FOLDER = Path(str(resources.files("killpoint.suites")))


def files(suites: Sequence[str]) -> list[Path]:
    for name in suites:
        if name not in conformance.SUITES:
            raise UsageError(f"unknown suite {name!r}. {suggest(name, conformance.SUITES)}")
    return [_FOLDER / f"test_{name.replace('-', '_')}.py" for name in dict.fromkeys(suites)]


class _Driver:
    """Hands the plugin our session, and keeps what pytest would otherwise only print."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.crash: BaseException | None = None

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[plugin.SESSION] = self._session

    def pytest_exception_interact(self, call: pytest.CallInfo[object]) -> None:
        if call.excinfo and not call.excinfo.errisinstance(pytest.fail.Exception):
            self.crash = self.crash or call.excinfo.value

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.crash = self._session.error or excinfo.value

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self.crash = excinfo.value
        return True


def run(started: Run, jobs: Sequence[Job], paths: Sequence[Path]) -> None:
    session = Session(started.options, jobs, started)
    driver = _Driver(session)
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)
    arguments = ["-c", os.devnull, f"--rootdir={_FOLDER}", "--noconftest", "--import-mode=importlib"]
    arguments += ["--disable-plugin-autoload", "--assert=plain", "--capture=no"]
    arguments += [f"-pno:{name}" for name in ("terminal", "cacheprovider", "faulthandler", "logging")]
    status = pytest.main([*arguments, *map(str, paths)], plugins=[plugin, driver])
    if driver.crash:
        raise driver.crash
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise KillpointError(f"pytest could not run the suites: status {status}")
    shard = started.options.shard or Shard(index=1, count=1)
    started.sweep(_share(session.gathered or [], shard))
    if shard.index == 1:
        session.name_unserved()


def _share(sweeps: Sequence[Sweep], shard: Shard) -> list[Sweep]:
    """Sweeps that judge the same histories stay together."""
    keys = [(sweep.job.subject, sweep.job.name, sweep.scenario.name) for sweep in sweeps]
    ours = list(dict.fromkeys(keys))[shard.index - 1 :: shard.count]
    return [sweep for sweep, key in zip(sweeps, keys, strict=True) if key in ours]
