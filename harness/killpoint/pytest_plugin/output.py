"""Hooks that keep what pytest shows and leaves true: no old results, and no subject's text as a command."""

from collections.abc import Generator

import pytest

from killpoint.base.errors import UsageError


def pytest_configure(config: pytest.Config) -> None:
    out = config.getoption("killpoint_out", None)
    if out and not (hasattr(config, "workerinput") or config.option.collectonly or config.option.help):
        from killpoint.results.run_folder import RunFolder

        workers = (folder for folder in out.glob("gw[0-9]*") if not folder.is_symlink())  # those of xdist
        try:
            for folder in (out, *workers):
                RunFolder(folder).clear()
        except UsageError as error:
            raise pytest.UsageError(f"killpoint: {error}") from None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    try:
        yield
    except (pytest.fail.Exception, pytest.skip.Exception, pytest.exit.Exception) as outcome:
        if item.get_closest_marker("killpoint") and outcome.msg:
            from killpoint.base.console import for_log

            outcome.msg = for_log(outcome.msg)
            outcome.args = (outcome.msg,)
        raise
