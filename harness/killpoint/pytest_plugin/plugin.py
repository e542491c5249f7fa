"""The pytest plugin. In a project with no test marked `killpoint` it imports and starts nothing."""

from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from killpoint.config.site_options import SITE_OPTIONS

if TYPE_CHECKING:
    from killpoint.pytest_plugin.session import Session
    from killpoint.pytest_plugin.sweeper import Sweeper

pytest_plugins = ["killpoint.pytest_plugin.output"]


class Ending(NamedTuple):
    """How the run of one process ended. An xdist worker sends it as a plain tuple."""

    summary: str = ""
    errors: tuple[str, ...] = ()
    status: int = 0  # of the error that stopped the run, if one did


SESSION: "pytest.StashKey[Session]" = pytest.StashKey()
_ENDINGS: pytest.StashKey[dict[str, Ending]] = pytest.StashKey()  # by where they come from


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("killpoint", "the options of `killpoint run`, with a prefix")
    group.addoption("--killpoint-subject", type=Path, metavar="FILE", help="default: the reference")
    group.addoption("--killpoint-defect", metavar="NAME", help="bring back a bug in the reference")
    group.addoption("--killpoint-with", metavar="NAME,...", help="volcano, yunikorn, kueue, or none")
    group.addoption("--killpoint-jobs", type=int, metavar="N", help="trials at a time")
    group.addoption("--killpoint-settle", type=float, metavar="SECONDS", help="the silence that ends a phase")
    group.addoption("--killpoint-patience", type=float, metavar="SECONDS", help="how long a subject may take")
    group.addoption("--killpoint-known-failures", type=Path, metavar="FILE", help="accepted findings")
    group.addoption("--killpoint-out", type=Path, metavar="DIR", help="where the report goes")
    for option in SITE_OPTIONS:
        how: dict[str, Any] = {
            "action": "append" if option.repeatable else "store",
            "metavar": option.metavar,
        }
        group.addoption(
            f"--killpoint-{option.name}",
            help=option.help,
            **how if option.metavar else {"action": "store_true"},
        )


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_ENDINGS] = {}
    config.addinivalue_line(
        "markers",
        "killpoint(suite, needs=(), subject=None, **job): run this test for each job that has these features",
    )


def _session(config: pytest.Config) -> "Session":
    if SESSION not in config.stash:
        from killpoint.pytest_plugin.session import Session

        config.stash[SESSION] = Session.from_pytest(config)
    return config.stash[SESSION]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if mark := metafunc.definition.get_closest_marker("killpoint"):
        from killpoint.base.errors import UsageError

        config = metafunc.config
        try:
            jobs = _session(config).jobs_for(metafunc.definition.path, *mark.args, **mark.kwargs)
        except UsageError as error:
            if not config.option.continue_on_collection_errors:  # xdist alone would make it status 1
                config.stash[_ENDINGS]["collection"] = Ending(status=int(error.status))
            raise pytest.Collector.CollectError(f"killpoint: {error}") from None
        metafunc.parametrize("killpoint", jobs, ids=[job.name for job in jobs], indirect=True)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if SESSION in config.stash:
        config.stash[SESSION].arrange(items)


@pytest.fixture
def killpoint(request: pytest.FixtureRequest) -> "Sweeper":
    """Sweeps one job of the subject, and fails the test unless every trial passes."""
    from killpoint.pytest_plugin.sweeper import Sweeper

    mark = request.node.get_closest_marker("killpoint")
    if mark is None:
        pytest.fail("the fixture killpoint needs @pytest.mark.killpoint(SUITE) on its test", pytrace=False)
    return Sweeper(
        _session(request.config), mark.args[0] if mark.args else mark.kwargs["suite"], request.param
    )


def pytest_collection_finish(session: pytest.Session) -> None:
    if SESSION in session.config.stash:
        session.config.stash[SESSION].select(session.items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """xdist takes a worker that exits in a test for a crash, so there the test fails and the worker stops."""
    try:
        yield
    except pytest.exit.Exception as stop:
        session = item.config.stash.get(SESSION, None)
        if not (session and session.error and hasattr(item.config, "workerinput")):
            raise
        item.session.shouldstop = "the killpoint run cannot go on"
        raise pytest.fail.Exception(stop.msg, pytrace=False) from None


pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call  # a user's fixture may sweep


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """xdist drops a worker's exit status and terminal output. A worker that crashed has sent nothing."""
    for source, ending in getattr(node, "workeroutput", {}).get("killpoint", {}).items():
        node.config.stash[_ENDINGS][f"{node.gateway.id} {source}"] = Ending(*ending)


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    config = session.config
    endings = config.stash[_ENDINGS]
    if ours := config.stash.get(SESSION, None):
        ours.finish(complete=exitstatus in (0, 1) and not (session.shouldfail or session.shouldstop))
        endings["run"] = Ending(ours.summary(), ours.errors(), int(ours.error.status) if ours.error else 0)
    if hasattr(config, "workeroutput"):
        config.workeroutput["killpoint"] = {source: tuple(ending) for source, ending in endings.items()}
    elif statuses := [ending.status for ending in endings.values() if ending.status]:
        session.exitstatus = min(statuses)
    elif exitstatus == 0 and any(ending.errors for ending in endings.values()):
        session.exitstatus = 3


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    endings = [ending for _, ending in sorted(config.stash[_ENDINGS].items())]
    errors = dict.fromkeys(f"killpoint: {error}" for ending in endings for error in ending.errors)
    if blocks := [*(ending.summary for ending in endings if ending.summary), *errors]:
        from killpoint.base.console import for_log

        terminalreporter.section("killpoint")
        terminalreporter.line(for_log("\n\n".join(blocks)))
