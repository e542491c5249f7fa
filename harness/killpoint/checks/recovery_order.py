"""The check `recovery-order`."""

from dataclasses import dataclass

from killpoint.checks.base import Cause, Check, Judgement, Moment
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.model import gangs
from killpoint.model.history import History, State

_LOST = "lost its task groups in recovery"
_ALIAS = "Pod/driver"  # which of many like gangs is hit is a matter of chance


@dataclass
class _Gang:
    driver: Object
    members: list[Object]
    placeholders: list[Object]

    @property
    def tied(self) -> bool:
        born = self.driver["metadata"]["creationTimestamp"]
        return sum(pod["metadata"]["creationTimestamp"] == born for pod in self.members) > 1

    def count(self, pods: list[Object], group: str) -> int:
        return sum(gangs.task_group(pod) == group for pod in pods)

    def due(self) -> dict[str, int]:
        """By group, the placeholders needed beside the members that exist."""
        sizes = gangs.task_groups(self.driver)
        return {group: size - self.count(self.members, group) for group, size in sizes.items()}

    def lost(self) -> list[str]:
        return [group for group, due in self.due().items() if self.count(self.placeholders, group) < due]

    def dropped(self, state: State) -> list[str]:
        """The groups whose placeholders were made, and are no longer there."""
        live = [state[uid] for uid in map(objects.uid, self.placeholders) if uid in state]
        return _Gang(self.driver, self.members, [pod for pod in live if not objects.terminating(pod)]).lost()

    def surplus(self, state: State) -> list[str]:
        # A recoverer may reserve for every member, and give each place up when its member is bound.
        now = [state[uid] for uid in map(objects.uid, self.members + self.placeholders) if uid in state]
        waiting = {objects.uid(pod) for pod in self.members} - {
            objects.uid(pod) for pod in now if pod["spec"].get("nodeName")
        }
        holding = [pod for pod in now if objects.uid(pod) not in waiting and not objects.terminating(pod)]
        return [
            f"{self.count(self.placeholders, group)} placeholders were made for the group {group}, "
            f"which needs {size} pods and has {self.count(self.members, group)} members"
            for group, size in gangs.task_groups(self.driver).items()
            if max(self.count(self.placeholders, group), self.count(holding, group)) > size
        ]


def _gangs(history: History, seen: int | None) -> list[_Gang]:
    ever = {objects.uid(version.object): version.object for version in history.versions[:seen]}
    placeholders = history.with_role(ever, "placeholders")
    found = [
        _Gang(
            driver := ever[made.uid],
            [ever[uid] for uid in made.members if uid in ever],
            [pod for pod in placeholders if gangs.application(pod) == gangs.application(driver)],
        )
        for made in history.of(e.GangCreated)
        if made.uid in ever
    ]
    # Nobody can be asked to recover a gang of which a fault ended a pod.
    ended = {each.uid for each in (*history.of(e.Deleted), *history.of(e.PodFailed))}
    return [gang for gang in found if ended.isdisjoint(map(objects.uid, gang.members + gang.placeholders))]


def _outstanding(judgement: Judgement, now: Moment) -> None:
    for gang in _gangs(judgement.history, None) if now.phase == e.RECOVERED else ():
        if gang.lost() or gang.surplus(now.state):
            # A recoverer that is still making placeholders is getting further.
            judgement.fail(
                gang.driver,
                "gang-lost",
                "",
                alias=f"{gangs.application(gang.driver)}/{len(gang.placeholders)}",
            )


def _blind(history: History) -> str | None:
    """Why placeholders could be there and not be counted."""
    seen = history.with_role({uid: life[-1].object for uid, life in history.lives().items()}, "placeholders")
    if not (seen or history.job.roles.placeholders or "yunikorn" in history.job.scheduler_names):
        return "the job has no selector for `placeholders` under `roles`"
    if not all(gangs.application(pod) and gangs.task_group(pod) for pod in seen):
        return "a placeholder lacks the label …/app-id or the annotation …/task-group-name"
    return None


def _judge(judgement: Judgement) -> None:
    history = judgement.history
    if not ((end := history.mark(e.END)) and (recovery := history.mark(e.RECOVERED))):
        return judgement.inconclusive("the scenario did not get as far as a recovery")

    # Each gang is judged by the first start that met it: a later one could hide a loss by luck.
    recovered: dict[str, _Gang] = {}
    for mark in history.marks(e.RECOVERED):
        for gang in _gangs(history, mark.seen):
            recovered.setdefault(objects.uid(gang.driver), gang)
    judgement.examined = len(recovered)
    if not recovered:
        return judgement.inconclusive("a fault ended a pod of every gang")
    if blind := _blind(history):
        return judgement.inconclusive(blind)
    if not any(due > 0 for gang in recovered.values() for due in gang.due().values()):
        return judgement.inconclusive("no gang lacked a member, so no placeholder was due")
    tied = [gang for gang in recovered.values() if gang.tied]
    if not tied and any(made.tied for made in history.of(e.GangCreated)):
        judgement.inconclusive("no executor was created in its driver's second")

    lost = [gang for gang in recovered.values() if gang.lost()]
    judgement.figures = {"gangs": len(recovered), "tied": len(tied), "lost": len(lost)}
    for gang in lost:
        ages = "was created in the same second as an executor" if gang.tied else "is older than its executors"
        judgement.fail(
            gang.driver,
            "gang-lost-on-tie" if gang.tied else "gang-lost",
            f"{len(lost)} of {len(recovered)} gangs lacked placeholders {recovery.waited:.2g} s after the "
            f"restart. This driver {ages}, and only it names the group {gang.lost()[0]}.",
            alias=_ALIAS,
        )
    state, reported = history.state(end.seen), {objects.uid(gang.driver) for gang in lost}
    for gang in _gangs(history, end.seen):
        for group in gang.dropped(state)[:1] if objects.uid(gang.driver) not in reported else ():
            message = (
                f"The placeholders of the group {group} were made, then deleted while it lacked members."
            )
            judgement.fail(gang.driver, "gang-lost", message, alias=_ALIAS)
        for pod in gang.placeholders:
            if objects.uid(gang.driver) not in (owner["uid"] for owner in objects.owners(pod)):
                owner = ", ".join(owner["name"] for owner in objects.owners(pod)) or "nothing"
                message = f"The placeholder {objects.name(pod)} is owned by {owner}."
                judgement.fail(gang.driver, "wrong-originator", message, alias=_ALIAS)
                break
        for text in gang.surplus(state)[:1]:
            judgement.fail(gang.driver, "made-twice", f"{text}.", alias=_ALIAS)
    return None


CHECK = Check(
    name="recovery-order",
    rule="After a restart each gang has its task groups and its driver as originator. Nothing is made twice.",
    premise="A gang that no fault touched lacked a member, placeholders can be recognised, "
    "and a wanted tie happened.",
    causes={
        "gang-lost": Cause(_LOST, "A group lacks placeholders."),
        "gang-lost-on-tie": Cause(_LOST, "It lacks them, and an executor is as old as the driver."),
        "wrong-originator": Cause("is not its gang's originator", "The driver does not own a placeholder."),
        "made-twice": Cause("has placeholders made twice", "A group has more pods than it needs."),
    },
    judge=_judge,
    outstanding=_outstanding,
    needs=("recovers-gangs",),
    scenario="two-tied",
    order=10,
)
