"""`killpoint doctor`: what is missing, and getting it."""

import sys
from typing import Annotated

from typer import Option

from killpoint.base.errors import ExitStatus
from killpoint.cli import options as o


@o.with_site
def doctor(
    site: o.SiteValues,
    install: Annotated[bool, Option("--install", help="Get what is missing, for later use offline.")] = False,
    with_: o.With = None,
) -> None:
    """Say what a run would need and does not have. The status is 3 if something is missing."""
    from tabulate import tabulate

    from killpoint.config import settings, sites
    from killpoint.testbed import doctor

    rows, problems = doctor.examine(sites.parse(site), settings.schedulers(with_), install=install)
    print(tabulate(rows, ["program", "version", "state"], disable_numparse=True))
    for problem in dict.fromkeys(problems):
        print(f"killpoint: {problem}", file=sys.stderr)
    sys.exit(ExitStatus.NO_ANSWER if problems else ExitStatus.OK)
