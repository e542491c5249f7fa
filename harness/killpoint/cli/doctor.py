"""`killpoint doctor`: what is missing, and getting it."""

import sys
from typing import Annotated

from typer import Option

from killpoint.cli import options as o
from killpoint.errors import ExitStatus, Unavailable


def doctor(
    install: Annotated[bool, Option("--install", help="Get what is missing, for later use offline.")] = False,
    cluster: o.Cluster = "local",
    with_: o.With = None,
    program: o.Program = None,
) -> None:
    """Say which programs are in the cache. The status is 3 if one is missing."""
    from tabulate import tabulate

    from killpoint import programs, schedulers, settings
    from killpoint.cli import conduct

    conduct.require_local(cluster)
    named = settings.schedulers(with_)
    wanted = schedulers.NAMES if named is None else [name.partition("@")[0] for name in named]
    own = settings.own_programs(program or ())
    rows, problems = [], []
    for name in programs.NAMES:
        scheduler = next((s for s in schedulers.NAMES if name.startswith(s)), None)
        if scheduler and scheduler not in wanted:
            continue
        try:
            if install:
                schedulers.prepare(scheduler, own) if scheduler else programs.find(name, own)
        except Unavailable as error:
            problems.append(str(error))
        state = str(own[name]) if name in own else "ready" if programs.cached(name) else "missing"
        rows.append([name, programs.version(name, own), state])
    print(tabulate(rows, ["program", "version", "state"], disable_numparse=True))
    if not install and any(row[2] == "missing" for row in rows):
        problems.append("a run gets what it needs by itself; `killpoint doctor --install` gets it now")
    for problem in dict.fromkeys(problems):
        print(f"killpoint: {problem}", file=sys.stderr)
    sys.exit(ExitStatus.NO_ANSWER if problems else ExitStatus.OK)
