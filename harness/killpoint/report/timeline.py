"""What happened in a trial, in order: the subject's writes, the faults and the harness's own actions."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from killpoint import faults
from killpoint.kube import objects
from killpoint.model import steps
from killpoint.model.history import END, FINISHED, RECOVERED, SETTLED, Action, FaultRecord, History, Request
from killpoint.report import text

_MOST_ROWS, _MOST_MISSED = 40, 6
_ACTIONS = {
    "slowed": "the machine's load has made this wait longer",
    "start": "{subject} starts",
    "delete-root": "the root is deleted, if there is one",
    "delete": "killpoint deletes {object}",
    "fail": "killpoint fails {object}",
    "complete": "killpoint completes {object}",
    "edit": "killpoint edits {object}",
    "create-gang": "killpoint creates a gang",
    "create-executor": "killpoint creates the executor {object}",
    "read-flavors": "killpoint reads the queue's flavors",
    "restart-scheduler": "the scheduler is restarted",
    "finish": "the job's end is brought about",
    "unreached": "no pod runs whose end would end the job",
    "restless": "{subject} does not go quiet",
    "recreate": "killpoint replaces the root {object}",
    "evict": "another job preempts {object}",
    "end-eviction": "the other job leaves",
    "add-finalizer": "another controller puts its finalizer on {object}",
    "remove-finalizer": "that controller lets go of {object}",
    "hold-watch": "watch events are held back",
    "drop-watch": "watch events are dropped",
    "expire-watch": "the watches expire",
    FINISHED: "the job is wound up",
    SETTLED: "the job has settled",
    RECOVERED: "the gangs are recovered",
    END: "the trial ends",
}


@dataclass(frozen=True)
class Event:
    at: float | None  # None for what never happened
    sort: str  # write, refused, fault, harness, missed or gap
    what: str
    step: int | None = None
    note: str = ""
    times: int = 1


def _answer(request: Request) -> str:
    if request.refused is None:
        refusal = f"{request.code or 'no answer'} {request.error}".strip()
        return "" if request.accepted else text.clip(refusal, 200)
    stored = "stored" if request.accepted else "not stored"
    return f"{stored}, and answered {request.refused}" if request.refused else f"{stored}, never answered"


def _writes(history: History, plan: list[steps.Step]) -> Iterator[Event]:
    is_staged = all(step.nth for step in plan)
    numbers = {(step.stage, step.write, step.nth or step.occurrence): step.number for step in plan}
    accepted: Counter[object] = Counter()
    tried = set()
    for request in filter(lambda request: request.alias, history.requests):
        stage = history.stage(request.at) if is_staged else 0
        number = numbers.get((stage, request.write, accepted[stage, request.write] + 1))
        tried.add(number)
        accepted[stage, request.write] += request.accepted
        what = f"{request.verb} {steps.shown(request.alias)} {request.resource.partition('/')[2]}".strip()
        yield Event(request.at, "write" if request.accepted else "refused", what, number, _answer(request))
    missed = [step for step in plan if step.number not in tried and not (step.varies or step.behind)]
    shown = sorted(missed, key=lambda step: not step.adopts)[:_MOST_MISSED]
    for step in sorted(shown, key=lambda step: step.number):
        note = "never came: it adds the owner" if step.adopts else "never came"
        yield Event(None, "missed", str(step), step.number, note)
    if more := len(missed) - len(shown):
        yield Event(None, "missed", text.count(more, "more step"), note="never came")


def _fault(history: History, fault: FaultRecord) -> Event:
    at, kind = fault.fired_at, faults.KINDS.get(fault.kind)
    if at is None:
        return Event(None, "fault", fault.spec, fault.step, "never fired")
    if fault.step and kind and kind.when == "before":
        # It fires once the proxy holds the write, but takes effect first.
        write = history.plan[fault.step - 1].write
        at = max((r.at for r in history.requests if r.write == write and r.at <= at), default=at)
    return Event(at, "fault", fault.spec, fault.step)


def _action(history: History, action: Action, labels: dict[str, str]) -> Event:
    if action.what.startswith("probe"):
        started = "starts" if action.detail.get("admitted") else "does not start"
        return Event(action.at, "harness", f"a job that needs the whole queue {started}")
    wording = _ACTIONS.get(action.what, "the scenario reaches “{what}”")
    named = {"subject": history.job.subject, "object": labels.get(action.uid, "an object")}
    return Event(action.at, "harness", wording.format(what=action.what, **named))


def _shortened(found: list[Event]) -> list[Event]:
    """Keep both ends and what is around each fault."""
    anchors = [0, len(found) - 1, *(n for n, event in enumerate(found) if event.sort == "fault")]
    kept = set(sorted(range(len(found)), key=lambda n: min(abs(n - a) for a in anchors))[:_MOST_ROWS])
    shown = []
    for keep, places in itertools.groupby(range(len(found)), kept.__contains__):
        run = [found[place] for place in places]
        shown += run if keep else [Event(None, "gap", f"{sum(e.times for e in run)} more in the history")]
    return shown


def events(history: History) -> list[Event]:
    labels = {objects.uid(v.object): text.clip(objects.label(v.object), 60) for v in history.versions}
    writes = list(_writes(history, history.plan or history.steps()))
    struck = [_fault(history, fault) for fault in history.faults]
    happened = [
        *struck,
        *(event for event in writes if event.at is not None),
        *(_action(history, action, labels) for action in history.actions),
        *(
            Event(e.at, "harness", f"{history.job.subject} {'is killed' if e.killed else f'exits {e.code}'}")
            for e in history.exits
        ),
    ]
    happened.sort(key=lambda event: (event.at is None, event.at or 0))
    # Steps that never came stand where they were due: after the subject's last write.
    due = max((n + 1 for n, e in enumerate(happened) if e.sort != "harness" and e.at is not None), default=0)
    happened[due:due] = [event for event in writes if event.at is None]
    runs = (list(run) for _, run in itertools.groupby(happened, lambda event: replace(event, at=0)))
    return _shortened([replace(run[0], times=len(run)) for run in runs])
