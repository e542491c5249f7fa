"""Where the command starts. It is ready for an interrupt before it imports anything slow."""

import sys

from killpoint.base import console, interrupts
from killpoint.base.errors import ExitStatus


def main() -> None:
    with console.guarded():
        try:
            with interrupts.raised():
                from killpoint import cli

                cli.main()
        except KeyboardInterrupt:
            print("killpoint: interrupted", file=sys.stderr)
            sys.exit(ExitStatus.NO_ANSWER)


if __name__ == "__main__":
    main()
