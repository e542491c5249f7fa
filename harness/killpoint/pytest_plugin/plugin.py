"""The pytest plugin. In a project with no test marked `killpoint` it imports and starts nothing."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from killpoint.config.site_options import SITE_OPTIONS

if TYPE_CHECKING:
    from killpoint.pytest_plugin.session import Session
    from killpoint.pytest_plugin.sweeper import Sweeper

SESSION: "pytest.StashKey[Session]" = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("killpoint", "the options of `killpoint run`, with a prefix")
    group.addoption("--killpoint-subject", type=Path, metavar="FILE", help="default: the reference")
    group.addoption("--killpoint-defect", metavar="NAME", help="bring back a bug in the reference")
    group.addoption("--killpoint-with", metavar="NAME,...", help="volcano, yunikorn, kueue, or none")
    group.addoption("--killpoint-jobs", type=int, metavar="N", help="trials at a time")
    group.addoption("--killpoint-settle", type=float, metavar="SECONDS", help="time to put things right")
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
        jobs = _session(metafunc.config).jobs_for(mark, metafunc.definition.path)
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


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    if SESSION in session.config.stash:
        is_whole = session.config.stash[SESSION].finish(
            complete=exitstatus in (0, 1) and not session.shouldfail
        )
        if not is_whole and exitstatus == 0:
            session.exitstatus = 3


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    if SESSION in config.stash and (summary := config.stash[SESSION].summary()):
        terminalreporter.section("killpoint")
        terminalreporter.line(summary)
