"""The options that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Subject = Annotated[Path | None, Option("--subject", metavar="FILE", help="A subject file.")]
Out = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="Where results go. Default: a new folder in killpoint-runs/."),
]
Cluster = Annotated[str, Option("--cluster", metavar="local", help="Where to run.")]
With = Annotated[
    str | None, Option("--with", metavar="NAME[@VERSION],...", help="volcano, yunikorn, kueue, or none.")
]
Program = Annotated[
    list[str] | None,
    Option("--program", metavar="NAME=PATH", help="Use this binary in place of the pinned one."),
]
Jobs = Annotated[
    int | None, Option("--jobs", metavar="N", min=1, help="Trials at a time. Default: up to three a core.")
]
Settle = Annotated[
    float | None,
    Option(
        "--settle", metavar="SECONDS", help="How long the subject may take to put things right. Default: 5."
    ),
]
Timeout = Annotated[
    float | None, Option("--timeout", metavar="SECONDS", help="When a subject counts as hung. Default: 60.")
]
KnownFailures = Annotated[Path | None, Option("--known-failures", metavar="FILE", help="Accepted findings.")]
Strict = Annotated[bool, Option("--strict", help="A skip gives status 3.")]
Port = Annotated[
    int | None, Option("--port", metavar="N", help="The API server's loopback port. Default: a free one.")
]
