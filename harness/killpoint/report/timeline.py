"""What happened in a trial, in order: the subject's writes, the faults and the harness's own actions."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from killpoint import faults
from killpoint.kube import objects
from killpoint.model import events as e
from killpoint.model import naming, steps
from killpoint.model.events import Request
from killpoint.model.history import History
from killpoint.report import text

_MOST_ROWS, _MOST_MISSED = 40, 6
_MARKS = {
    e.FINISHED: "the job is wound up",
    e.SETTLED: "the job has settled",
    e.UPDATED: "the job has settled again",
    e.TIDIED: "the subject has seen that all is tidied away",
    e.RECOVERED: "the gangs are recovered",
    e.END: "the trial ends",
}


@dataclass(frozen=True)
class Row:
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


def _writes(history: History, plan: list[steps.Step]) -> Iterator[Row]:
    numbers = {step.key: step.number for step in plan}
    accepted: Counter[object] = Counter()
    tried = set()
    for request in filter(lambda request: request.alias, history.requests):
        stage = history.stage(request.at)
        number = numbers.get((stage, request.write, accepted[stage, request.write] + 1))
        tried.add(number)
        accepted[stage, request.write] += request.accepted
        what = f"{request.verb} {naming.shown(request.alias)} {request.resource.partition('/')[2]}".strip()
        yield Row(request.at, "write" if request.accepted else "refused", what, number, _answer(request))
    missed = [step for step in plan if step.number not in tried and not (step.varies or step.behind)]
    shown = sorted(missed, key=lambda step: not step.adopts)[:_MOST_MISSED]
    for step in sorted(shown, key=lambda step: step.number):
        note = "never came: it adds the owner" if step.adopts else "never came"
        yield Row(None, "missed", str(step), step.number, note)
    if more := len(missed) - len(shown):
        yield Row(None, "missed", text.count(more, "more step"), note="never came")


def _fault(history: History, index: int) -> Row:
    fault, at = history.faults[index], history.fired().get(index)
    if at is None:
        return Row(None, "fault", fault.spec, fault.step, "never fired")
    if fault.step and fault.kind in faults.KINDS and faults.KINDS[fault.kind].when == "before":
        # It fires once the proxy holds the write, but takes effect first.
        write = history.plan[fault.step - 1].write
        at = max((r.at for r in history.requests if r.write == write and r.at <= at), default=at)
    return Row(at, "fault", fault.spec, fault.step)


def _wording(history: History, event: e.Event, labels: dict[str, str]) -> str:
    actor = history.job.subject if event.actor == e.SUBJECT else e.title(event.actor)
    match event:
        case e.Mark():
            return _MARKS.get(e.phase_kind(event.name), f"the scenario reaches “{event.name}”")
        case e.Exit():
            return f"{actor} {'is killed' if event.killed else f'exits {event.code}'}"
        case e.Probed():
            return f"a job that needs the whole queue {'starts' if event.admitted else 'does not start'}"
        case Request() if event.actor == e.CLEANUP and event.accepted:
            return f"{actor}: {event.verb} {naming.shown(event.alias)}"
    label = labels.get(getattr(event, "uid", ""), "an object")
    return event.wording and event.wording.format_map(dict(event) | {"subject": actor, "object": label})


def _shortened(found: list[Row]) -> list[Row]:
    """Keep both ends and what is around each fault."""
    anchors = [0, len(found) - 1, *(n for n, event in enumerate(found) if event.sort == "fault")]
    kept = set(sorted(range(len(found)), key=lambda n: min(abs(n - a) for a in anchors))[:_MOST_ROWS])
    shown = []
    for keep, places in itertools.groupby(range(len(found)), kept.__contains__):
        run = [found[place] for place in places]
        shown += run if keep else [Row(None, "gap", f"{sum(row.times for row in run)} more in the history")]
    return shown


def events(history: History) -> list[Row]:
    labels = {objects.uid(v.object): text.clip(objects.label(v.object), 60) for v in history.versions}
    writes = list(_writes(history, history.plan or history.steps()))
    happened = [
        *(_fault(history, index) for index in range(len(history.faults))),
        *(row for row in writes if row.at is not None),
        *(
            Row(event.at, "harness", wording, note=event.reason if isinstance(event, e.Mark) else "")
            for event in history.events
            if (wording := _wording(history, event, labels))
        ),
    ]
    happened.sort(key=lambda event: (event.at is None, event.at or 0))
    # Steps that never came stand where they were due: after the subject's last write.
    due = max(
        (n + 1 for n, row in enumerate(happened) if row.sort != "harness" and row.at is not None), default=0
    )
    happened[due:due] = [event for event in writes if event.at is None]
    runs = (list(run) for _, run in itertools.groupby(happened, lambda event: replace(event, at=0)))
    return _shortened([replace(run[0], times=len(run)) for run in runs])
