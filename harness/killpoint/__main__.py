"""Where the command starts. It is ready for an interrupt before it imports anything slow."""

import signal
import sys

from killpoint.errors import ExitStatus


def main() -> None:
    try:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, signal.default_int_handler)
        from killpoint import cli

        cli.main()
    except KeyboardInterrupt:
        print("killpoint: interrupted", file=sys.stderr)
        sys.exit(ExitStatus.NO_ANSWER)


if __name__ == "__main__":
    main()
