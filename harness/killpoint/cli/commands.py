"""What commands do before their own work."""

from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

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


class Merges(Writes):
    folder = ResultFolder
