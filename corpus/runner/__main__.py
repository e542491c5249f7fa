"""The command of `make corpus`."""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

from corpus.runner import comparison, installs, records
from killpoint.base.errors import ExitStatus
from killpoint.results.store import Store


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="make corpus")
    parser.add_argument("only", nargs="*", metavar="PROGRAM[/SWEEP]", help="default: every program")
    parser.add_argument("--whole", action="store_true", help="also run the long sweeps")
    parser.add_argument("--confirm", type=int, default=0, metavar="N", help="replay each finding N times")
    parser.add_argument("--show", action="store_true", help="install, and only print each sweep's command")
    parser.add_argument("--out", type=Path, default=Path("killpoint-runs/corpus"), metavar="DIR")
    return parser


def _for_shell(folder: Path, variables: dict[str, str], arguments: list[str]) -> str:
    words = [f"{name}={shlex.quote(value)}" for name, value in variables.items() if name != "PATH"]
    tools = variables["PATH"].removesuffix(os.environ["PATH"])
    command = shlex.join([sys.executable, "-m", "killpoint", *arguments])
    return f'(cd {shlex.quote(str(folder))} && PATH={shlex.quote(tools)}"$PATH" {" ".join(words)} {command})'


def _run(
    program: str, record: records.Record, sweep: records.Sweep, options: argparse.Namespace
) -> list[str]:
    """Returns what is wrong."""
    folder, out = records.CORPUS / program, options.out.absolute() / program / sweep.name
    try:
        variables = installs.install(sweep.install or record.install, record.version_of(sweep))
    except subprocess.CalledProcessError as error:
        return [f"cannot install it: {error}"]
    arguments = [installs.fill(word, variables) for word in shlex.split(record.arguments(sweep))]
    print(_for_shell(folder, variables, arguments), flush=True)
    if options.show:
        return []
    arguments += ["--out", str(out)]
    if options.confirm and arguments[0] == "sweep":  # `killpoint run` has no such option
        arguments += ["--confirm", str(options.confirm)]
    # -P, because a program's folder may hold a script with the name of a module.
    command = [sys.executable, "-P", "-m", "killpoint", *arguments]
    status = subprocess.run(command, cwd=folder, env=os.environ | variables, check=False).returncode
    if status == ExitStatus.USAGE or not (out / "report.json").exists():
        return [f"killpoint ended with status {status}"]
    return list(comparison.differences(record, sweep, Store(out).report()))


def main() -> int:
    parser, programs = _parser(), records.load()
    options = parser.parse_args()
    sweeps = {f"{name}/{sweep.name}": (name, sweep) for name in programs for sweep in programs[name].sweeps}
    for name in set(options.only) - {*programs, *sweeps}:
        parser.error(f"there is no {name!r}. Choose from: {', '.join(sweeps if '/' in name else programs)}")
    results: dict[str, list[str]] = {}
    for name, (program, sweep) in sweeps.items():
        is_of_chosen = not options.only or program in options.only
        if name in options.only or (is_of_chosen and (options.whole or not sweep.whole)):
            print(f"\n# {name}", flush=True)
            results[name] = _run(program, programs[program], sweep, options)
    if not results:
        parser.error("all of its sweeps are long, so add --whole")
    print()
    for name, problems in results.items():
        if problems or not options.show:
            print(f"{name}: {'DIFFERS' if problems else 'as recorded'}", *problems, sep="\n  ")
    return int(any(results.values()))


if __name__ == "__main__":
    sys.exit(main())
