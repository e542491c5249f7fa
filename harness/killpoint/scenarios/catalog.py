"""The scenarios that killpoint has."""

from dataclasses import replace
from itertools import product

from killpoint.model import schema_edits
from killpoint.model.events import END, FINISHED, RECOVERED, SETTLED, TIDIED, UPDATED
from killpoint.model.job import BACKGROUND, FOREGROUND, NAMESPACE
from killpoint.node.flavors import FLAVORS
from killpoint.scenarios.clients import RunAgain
from killpoint.scenarios.deletion import AwaitCollection, DeleteRoots, keeps_namespace
from killpoint.scenarios.ending import Finish, TidyUp, cannot_finish, has_not_ended
from killpoint.scenarios.flavor import AddExecutor, ReadFlavors, RemoveQueueLabel
from killpoint.scenarios.gang import AwaitMembers, CreateGangs, EndDriver
from killpoint.scenarios.lifecycle import Await, Rest, Settle, Start, Stop, Submit
from killpoint.scenarios.neighbour import StartNeighbour
from killpoint.scenarios.updates import ApplyUpdates, EditBySchema
from killpoint.trial.trial import Move, Scenario

SCENARIOS: dict[str, Scenario] = {}


def _named(scenario: Scenario) -> Scenario:
    """A stored trial names its scenario, so these names are part of the history format."""
    SCENARIOS[scenario.name] = scenario
    return scenario


_RUN_JOB = (Start(), Submit(), Settle())
_HOLD = (Await("driver"), Await("placeholders", running=False))
_BARE_GANG = (Start(), CreateGangs(1, executors=False), *_HOLD, Rest("held"))
_RECOVER = (Start(), Rest(RECOVERED))

_START = (ReadFlavors(if_any=True), StartNeighbour(), Start(), Submit())
_BEGIN = (*_START, Settle())
_DELETE = (DeleteRoots(), AwaitCollection())


def _life(name: str, *moves: Move, phase: str) -> Scenario:
    return Scenario(name, (*_BEGIN, *moves, *_DELETE), life=(phase,))


LIFECYCLE = _named(Scenario("lifecycle", (*_BEGIN, ApplyUpdates(), *_DELETE), life=(SETTLED, UPDATED, END)))
RERUN = _named(replace(LIFECYCLE, name="rerun", rerun=True))
LIVES = {(BACKGROUND, False): LIFECYCLE, (BACKGROUND, True): RERUN}  # by deletion, and whether it reruns
for _way, _rerun in product((FOREGROUND, NAMESPACE), (False, True)):
    _scenario = replace(LIFECYCLE, name=f"rerun-{_way}" if _rerun else _way, rerun=_rerun, deletion=_way)
    LIVES[_way, _rerun] = _named(
        replace(_scenario, obstacle=keeps_namespace) if _way == NAMESPACE else _scenario
    )

COMPLETES = _named(replace(_life("completes", Finish(failed=False), phase=FINISHED), obstacle=cannot_finish))
FAILS = _named(replace(_life("fails", Finish(failed=True), phase=FINISHED), obstacle=cannot_finish))
TIDIED_AWAY = _named(
    replace(_life("tidied", Finish(failed=False), TidyUp(), phase=TIDIED), obstacle=has_not_ended)
)
SUSPENDED = _named(_life("suspended", EditBySchema(schema_edits.suspension, "suspended"), phase=UPDATED))
RESIZED = _named(_life("resized", EditBySchema(schema_edits.growth, "resized"), phase=UPDATED))
# What a second run changes with no fault, such as Helm's revision, is no defect of a rerun.
RUN_TWICE = Scenario("run-twice", (*_START, RunAgain(), Settle(), *_DELETE))

DRIVER_FAILS = _named(
    Scenario("driver-fails", (*_RUN_JOB, *_HOLD, EndDriver(failed=True), Rest()), rerun=True)
)
DRIVER_DELETED = _named(
    Scenario("driver-deleted", (*_RUN_JOB, *_HOLD, EndDriver(failed=False), Rest()), rerun=True)
)
BARE_DRIVER_FAILS = _named(Scenario("bare-driver-fails", (*_BARE_GANG, EndDriver(failed=True), Rest())))
BARE_DRIVER_DELETED = _named(Scenario("bare-driver-deleted", (*_BARE_GANG, EndDriver(failed=False), Rest())))

MANY_TIED = _named(Scenario("many-tied", (CreateGangs(20, tied=True), *_RECOVER, Rest()), crowded=True))
MANY_SPACED = _named(Scenario("many-spaced", (CreateGangs(20), *_RECOVER, Rest()), crowded=True))
TWO_TIED = _named(Scenario("two-tied", (CreateGangs(2, tied=True), *_RECOVER, Rest())))
# The gang made between the two starts shows when the second recovery has happened.
RECOVERED_TWICE = _named(
    Scenario(
        "recovered-twice",
        (CreateGangs(3), *_RECOVER, AwaitMembers(), Stop(), CreateGangs(1), *_RECOVER, Rest()),
        crowded=True,
    )
)

_UNLABEL = (
    ReadFlavors(),
    *_RUN_JOB,
    Await("driver"),
    RemoveQueueLabel(),
    Rest("unlabelled"),
    AddExecutor(),
    Rest(),
)
LABEL_REMOVED = {flavor: _named(Scenario(f"label-removed-{flavor}", _UNLABEL, flavor)) for flavor in FLAVORS}
