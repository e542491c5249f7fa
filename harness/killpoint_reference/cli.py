"""The command line. Exit status: 0 done, 1 failed, 2 wrong usage, 130 interrupted."""

import argparse
import re
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from killpoint_reference import kubeconfig, manifests
from killpoint_reference.api import Api
from killpoint_reference.defects import DEFECTS, Parts
from killpoint_reference.errors import Error, UsageError
from killpoint_reference.operator import Operator


def main(argv: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it rolls back too
    try:
        args = _parser().parse_args(argv)
        status: int = args.run(args)
    except Error as error:
        print(f"killpoint-reference: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    return status


def _submit(args: argparse.Namespace) -> int:
    if args.gang and args.scheduler == "volcano":
        raise UsageError("--gang is not for Volcano, where the PodGroup holds the room")
    if args.gang and args.scheduler == "default" and not args.watch:
        raise UsageError("--gang on the default scheduler needs --watch, to swap placeholders for executors")
    api, parts = _connect(args)
    job = manifests.Job(
        name=args.name,
        namespace=api.namespace,
        replicas=args.executors,
        image=args.image,
        command=("sh", "-c", args.command) if args.command else manifests.COMMAND,
        scheduler=args.scheduler,
        queue=args.queue,
        gang=args.gang,
    )
    submission = parts.submission(api, parts.gangs(api), job)
    driver = submission.submit()
    print(f"pod/{job.name}-driver submitted", flush=True)
    if not args.watch:
        return 0
    outcome = submission.watch(driver)
    print(f"pod/{job.name}-driver {outcome.lower()}")
    return 1 if outcome == "Failed" else 0


def _operator(args: argparse.Namespace) -> int:
    api, parts = _connect(args)
    gangs = parts.gangs(api)
    Operator(api, gangs, [controller(api, gangs) for controller in parts.controllers]).run()


def _defects(args: argparse.Namespace) -> int:
    for name, parts in DEFECTS.items():
        print(f"{name:31}{parts.summary}")
    return 0


def _connect(args: argparse.Namespace) -> tuple[Api, Parts]:
    config = kubeconfig.load()
    config = config._replace(namespace=args.namespace or config.namespace)
    return Api(config), DEFECTS.get(args.defect, Parts())


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="killpoint-reference", description="A batch orchestrator that is safe to kill.")
    commands = parser.add_subparsers(required=True)

    submit = commands.add_parser("submit", help="start one job, or finish starting it")
    submit.set_defaults(run=_submit)
    submit.add_argument("--name", type=_job_name, required=True, help="the job; a rerun uses the same name")
    submit.add_argument("--scheduler", choices=["default", "volcano", "yunikorn"], default="default")
    submit.add_argument("--queue", default="default", help="Volcano's or YuniKorn's queue")
    submit.add_argument("--executors", type=_count, default=2, help="how many to make room for (default 2)")
    submit.add_argument("--gang", action="store_true", help="hold the executors' room with placeholders")
    submit.add_argument("--watch", action="store_true", help="stay until the driver ends, then free the gang")
    submit.add_argument("--image", default=manifests.IMAGE, help="default: %(default)s")
    submit.add_argument("--command", help="a shell command for the pods (default: sleep for a day)")

    operator = commands.add_parser("operator", help="run a namespace's Applications, Clusters and gangs")
    operator.set_defaults(run=_operator)

    for command in (submit, operator):
        command.add_argument("--namespace", type=_namespace, help="default: that of KUBECONFIG's context")
        command.add_argument("--defect", choices=DEFECTS, metavar="NAME", help="bring back a historical bug")

    commands.add_parser("defects", help="list the bugs that --defect brings back").set_defaults(run=_defects)
    return parser


def _job_name(text: str) -> str:
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", text):
        rule = "up to 40 lower-case letters, digits and dashes, starting with a letter"
        raise argparse.ArgumentTypeError(f"{text!r} is not a job name: use {rule}")
    return text


def _namespace(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a namespace's name")
    return text


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1000:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 1000")
    return int(text)
