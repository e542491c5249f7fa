"""Reading the option values that the command and the pytest plugin share."""

import math
import re
from collections.abc import Sequence

from killpoint.base.documents import suggest
from killpoint.base.errors import UsageError
from killpoint.kube import selectors
from killpoint.model.job import Job, Roles, scheduler_list, words
from killpoint.results.models import Shard


def schedulers(text: str | None) -> list[str] | None:
    if text is None:
        return None
    try:
        return scheduler_list(words(text) or [""])
    except ValueError as error:
        raise UsageError(f"--with: {error}") from error


def roles(own: Roles, given: Sequence[str]) -> Roles:
    for text in given:
        name, _, selector = text.partition("=")
        if name not in Roles.model_fields:
            raise UsageError(f"--role {text}: unknown role {name!r}. {suggest(name, Roles.model_fields)}")
        try:
            if not selector:
                raise ValueError("expected ROLE=SELECTOR, such as driver=spark-role=driver")
            selectors.parse(selector)
        except ValueError as error:
            raise UsageError(f"--role {text}: {error}") from error
        own = own.model_copy(update={name: selector})
    return own


def shard(text: str | None) -> Shard | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise UsageError(f"--shard {text}: expected I/N, such as 1/3")
    return Shard(index=int(match[1]), count=int(match[2]))


def positive(option: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise UsageError(f"{option} {value:g}: expected a number above 0")


def timed(jobs: Sequence[Job], **times: float | None) -> list[Job]:
    for name, seconds in times.items():
        positive(f"--{name}", seconds)
    return [job.model_copy(update={name: value for name, value in times.items() if value}) for job in jobs]
