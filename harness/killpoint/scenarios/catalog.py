"""The scenarios that killpoint has."""

from dataclasses import replace

from killpoint.model.events import END, FINISHED, RECOVERED, SETTLED
from killpoint.node.flavors import FLAVORS
from killpoint.scenarios.clients import RunAgain
from killpoint.scenarios.deletion import AwaitCollection, DeleteRoots
from killpoint.scenarios.flavor import AddExecutor, ReadFlavors, RemoveQueueLabel
from killpoint.scenarios.gang import AwaitMembers, CreateGangs, EndDriver
from killpoint.scenarios.lifecycle import Await, Finish, Rest, Settle, Start, Stop, Submit
from killpoint.scenarios.neighbour import StartNeighbour
from killpoint.trial.trial import Scenario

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

LIFECYCLE = _named(Scenario("lifecycle", (*_BEGIN, *_DELETE), life=(SETTLED, END)))
RERUN = _named(replace(LIFECYCLE, name="rerun", rerun=True))
COMPLETES = _named(Scenario("completes", (*_BEGIN, Finish(failed=False), *_DELETE), life=(FINISHED,)))
FAILS = _named(Scenario("fails", (*_BEGIN, Finish(failed=True), *_DELETE), life=(FINISHED,)))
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
