"""What commands do before their own work."""

from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from killpoint.results.run_folder import ResultFolder, RunFolder


class Writes(TyperCommand):
    """Clears --out first, so that a command that is refused or killed leaves no earlier verdict there."""

    folder: type[ResultFolder] = RunFolder

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        lenient = typer.Context(
            self,
            resilient_parsing=True,
            ignore_unknown_options=True,
            allow_interspersed_args=ctx.allow_interspersed_args,
        )
        given = self.make_parser(lenient).parse_args(list(args))[0]
        if isinstance(out := given.get("out"), str) and given.get("help") is not True:
            others = list(args)
            if f"--out={out}" not in others:
                others.remove(out)
            self.folder(Path(out)).clear(inputs=map(Path, filter(None, others)))
        return super().parse_args(ctx, args)


class StartsProcesses(Writes):
    def invoke(self, ctx: Any) -> Any:
        from killpoint.process import processes

        processes.require_linux()
        return super().invoke(ctx)


class Sweeps(StartsProcesses):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        """The faults are imported only now, so that no command starts later for them."""
        from killpoint import faults

        spelled = ", ".join(kind + fault.usage for kind, fault in faults.KINDS.items())
        for option in self.params:
            if isinstance(option, TyperOption) and option.help:
                option.help = option.help.replace("{faults}", spelled)
        super().format_help(ctx, formatter)


class Merges(Writes):
    folder = ResultFolder
