"""The options that commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from killpoint.config.site_options import SITE_OPTIONS, SiteOption

SiteValues = dict[str, Any]

Subject = Annotated[Path | None, Option("--subject", metavar="FILE", help="A subject file.")]
SubjectVersion = Annotated[
    str | None, Option("--subject-version", metavar="TEXT", help="The subject's version, for reports.")
]
Only = Annotated[list[str] | None, Option("--only", metavar="JOB", help="Leave out the other jobs.")]
Crd = Annotated[
    list[Path] | None, Option("--crd", metavar="FILE|DIR", help="Install these definitions first.")
]
Out = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="Where results go. Default: a new folder in killpoint-runs/."),
]
With = Annotated[
    str | None, Option("--with", metavar="NAME[@VERSION],...", help="volcano, yunikorn, kueue, or none.")
]
Jobs = Annotated[
    int | None, Option("--jobs", metavar="N", min=1, help="Trials at a time. Default: up to five a core.")
]
Settle = Annotated[
    float | None,
    Option("--settle", metavar="SECONDS", help="The silence after which a trial moves on. Default: 5."),
]
Patience = Annotated[
    float | None,
    Option("--patience", metavar="SECONDS", help="How long a live subject may take. Default: 75."),
]
Timeout = Annotated[
    float | None,
    Option(
        "--timeout", metavar="SECONDS", help="When a subject that has connected counts as hung. Default: 60."
    ),
]
Load = Annotated[
    list[Path] | None,
    Option("--load", metavar="FILE", help="A Python file with checks and faults of your own."),
]
KnownFailures = Annotated[Path | None, Option("--known-failures", metavar="FILE", help="Accepted findings.")]
FailedFirst = Annotated[
    bool, Option("--failed-first", help="Begin with the trials that failed in the last run.")
]
FailFast = Annotated[bool, Option("--fail-fast", help="Stop at the first failure that is not a known one.")]
Strict = Annotated[bool, Option("--strict", help="A skip, or a write that was not swept, gives status 3.")]


def _parameter(option: SiteOption) -> inspect.Parameter:
    kind = list[str] | None if option.repeatable else str | None if option.metavar else bool
    info = Option(f"--{option.name}", metavar=option.metavar or None, help=option.help)
    return inspect.Parameter(
        option.key,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if option.metavar else False,
        annotation=Annotated[kind, info],
    )


def with_site(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the site options, gathered in its parameter `site`."""

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        site = {option.key: given.pop(option.key) for option in SITE_OPTIONS}
        command(site=site, **given)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "site"]
    parameters = [*own, *map(_parameter, SITE_OPTIONS)]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
