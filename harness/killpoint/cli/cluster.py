"""`killpoint cluster`: a cluster that is kept between commands."""

import sys
from typing import Annotated

import typer

from killpoint.base.errors import ExitStatus, KillpointError, UsageError
from killpoint.cli import options as o
from killpoint.cli.commands import StartsProcesses

app = typer.Typer(
    help="Keep a cluster between commands. They use it for as long as it is up.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Which = Annotated[str | None, typer.Option("--cluster", metavar="local|kind", help="Default: both.")]


def _back_ends(cluster: str | None) -> tuple[str, ...]:
    if cluster not in (None, "local", "kind"):
        raise UsageError(
            f"--cluster {cluster}: only a local or a kind cluster is kept. "
            "killpoint never starts or deletes one of yours."
        )
    return (cluster,) if cluster else ("local", "kind")


@app.command(cls=StartsProcesses)
@o.with_site
def up(site: o.SiteValues, with_: o.With = None) -> None:
    """Start one, with these schedulers. Others are installed when a job first needs them."""
    from killpoint import schedulers
    from killpoint.config import settings, sites
    from killpoint.testbed import choice
    from killpoint.testbed.kept import Kept

    _back_ends(site["cluster"])
    place, named = sites.parse(site), settings.schedulers(with_) or []
    kept = Kept(place.cluster)
    cluster = choice.rejoin(kept, kept.up(place))
    try:
        cluster.start()
        for name, _, version in (spec.partition("@") for spec in named):
            schedulers.create(name, cluster, version.removeprefix("v")).install()
    except KillpointError as error:
        raise KillpointError(f"{error} The cluster stays up until `killpoint cluster down`.") from error
    finally:
        cluster.stop()
    status(place.cluster)


@app.command()
def status(cluster: Which = None) -> None:
    """Say what is kept. The status is 3 if nothing is, or if it does not work."""
    from killpoint.testbed.kept import Kept

    states = [(kept, state) for kept in map(Kept, _back_ends(cluster)) if (state := kept.state())]
    for kept, state in states:
        versions = ", ".join(f"{name} {version}" for name, version in state.components.items())
        if state.trouble:
            print(f"{kept.back_end}: broken, so run `killpoint cluster down`: {state.trouble}")
        else:
            print(f"{kept.back_end}: up ({versions})\n  export KUBECONFIG={kept.kubeconfig}")
    if not states:
        print("no cluster is kept")
    sys.exit(ExitStatus.OK if states and not any(s.trouble for _, s in states) else ExitStatus.NO_ANSWER)


@app.command()
def down(cluster: Which = None) -> None:
    """End what is kept, and nothing else."""
    from killpoint.testbed.kept import Kept

    ended = [back_end for back_end in _back_ends(cluster) if Kept(back_end).down()]
    print("\n".join(f"{back_end}: down" for back_end in ended) or "no cluster is kept")
