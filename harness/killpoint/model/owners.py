"""The owner graph of a history, by the rules of Kubernetes' garbage collector."""

from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import naming
from killpoint.model.events import OutsideOwner, OwnerKind
from killpoint.model.history import History, State


class Graph:
    def __init__(self, history: History, state: State) -> None:
        self._history = history
        self._state = state
        # Owners that are gone count too, as they were last seen.
        lives = history.all_lives()
        self._known = {uid: life[-1].object for uid, life in lives.items()} | state
        self._given = {uid for uid in history.given() if uid in lives and not lives[uid][-1].deleted}
        self._kinds = {(each.api_version, each.kind): each for each in history.of(OwnerKind)}
        self._outside = {each.uid: each.namespace for each in history.of(OutsideOwner)}
        self._namespaces = {
            objects.name(obj): obj for obj in self._known.values() if objects.group_kind(obj) == "/Namespace"
        }

    def _home(self, obj: Object) -> list[Object]:
        """The namespace that holds an object, if the job made it: it takes its contents with it."""
        home = self._namespaces.get(objects.namespace(obj))
        return [home] if home and objects.uid(home) not in self._given else []

    def flaw(self, obj: Object, owner: Object) -> tuple[str, str] | None:
        """What is wrong with one of an object's owner references: a cause, and how to say it."""
        named = f"{owner['kind']} {owner['name']}"
        kind = self._kinds.get((owner["apiVersion"], owner["kind"]))
        if kind is None:
            unserved = f"the cluster serves no {owner['kind']} in {owner['apiVersion']}"
            return "unknown-owner-kind", f"names the owner {named}, but {unserved}"
        if kind.namespaced and not objects.namespace(obj):
            return "wrong-scope", f"is cluster-scoped, so its namespaced owner {named} does not count"
        actual = self._known.get(owner["uid"])
        home = objects.namespace(actual) if actual else self._outside.get(owner["uid"])
        if home is None:
            return "wrong-uid", f"names the owner {named} with a UID that no object had"
        if home not in ("", objects.namespace(obj)):
            return "wrong-namespace", f"names the owner {named}, which is in another namespace"
        wanted = objects.group_kind(owner | {"kind": kind.served_kind}), owner["name"]
        if actual and (objects.group_kind(actual), objects.name(actual)) != wanted:
            return "wrong-uid", f"names the owner {named} with the UID of {objects.label(actual)}"
        return None

    def owners(self, obj: Object) -> list[Object]:
        """The owners that the collector honours, as far as the trial saw them."""
        return self._home(obj) + [
            self._known[owner["uid"]]
            for owner in objects.owners(obj)
            if owner["uid"] in self._known and not self.flaw(obj, owner)
        ]

    def ancestors(self, obj: Object) -> set[str]:
        found: set[str] = set()
        pending = self.owners(obj)
        while pending:
            if objects.uid(owner := pending.pop()) not in found:
                found.add(objects.uid(owner))
                pending += self.owners(owner)
        return found

    def is_lasting(self, uid: str) -> bool:
        """Whether an owner is something that was there before the job and stays after it."""
        return uid in self._given or (uid in self._outside and uid not in self._known)

    def doomed(self) -> set[str]:
        """The objects that go with no further help: being deleted, or with no owner that stays."""
        found = {uid for uid, obj in self._state.items() if objects.terminating(obj)}

        def holds(obj: Object, owner: Object) -> bool:
            if flaw := self.flaw(obj, owner):
                # The collector takes a wrong UID or namespace for a missing owner, and gives up on the rest.
                return flaw[0] in ("unknown-owner-kind", "wrong-scope")
            return self.is_lasting(owner["uid"]) or (
                owner["uid"] in self._state and owner["uid"] not in found
            )

        def goes(obj: Object) -> bool:
            if any(uid in found or uid not in self._state for uid in map(objects.uid, self._home(obj))):
                return True
            return bool(objects.owners(obj)) and not any(holds(obj, o) for o in objects.owners(obj))

        while more := {uid for uid, obj in self._state.items() if uid not in found and goes(obj)}:
            found |= more
        return found

    def live_pods(self) -> list[Object]:
        """Those that run or wait, and are not on their way out. A placeholder is no work."""
        doomed = self.doomed()
        return [
            obj
            for uid, obj in self._state.items()
            if objects.is_pod(obj)
            and not (uid in doomed or objects.finished(obj) or self._history.plays(obj, "placeholders"))
        ]

    def sources(self, troubled: list[Object]) -> list[Object]:
        """Those that are not in trouble merely because an owner of theirs is."""
        uids = set(map(objects.uid, troubled))
        return [
            obj
            for obj in troubled
            if all(objects.uid(obj) in self.ancestors(self._known[uid]) for uid in self.ancestors(obj) & uids)
        ]


def birth(history: History, obj: Object) -> str:
    """How an object came to have no owner, in the steps of the clean run."""
    alias = history.alias(obj)
    own = [step for step in history.clean_steps() if step.alias == alias]
    created = next((step for step in own if step.creates), None)
    adopted = next((step for step in own if step.adopts), None)
    deleted = next((step for step in own if step.verb == "delete"), None)
    if not objects.owners(obj) and any(objects.owners(v.object) for v in history.lives()[objects.uid(obj)]):
        return "It had an owner, and a later write took the reference away."
    if created is None:
        who = "It is made" if objects.uid(obj) in history.made() else "A controller made it"
        return f"{who} with no owner, and the clean run has no step that creates {naming.shown(alias)}."
    if adopted is None and deleted:
        return (
            f"It is created at step {created.number} with no owner and deleted only at step {deleted.number}."
        )
    if adopted is None:
        return f"It is created at step {created.number} with no owner and never gets one."
    return f"It is created at step {created.number} with no owner and gets one only at step {adopted.number}."
