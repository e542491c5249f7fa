"""Takes the subject's command and environment out of what is stored, and withheld values out of its texts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from killpoint.base import redact
from killpoint.base.redact import HIDDEN
from killpoint.model import events as e
from killpoint.model import withholding
from killpoint.model.history import History
from killpoint.model.job import Job
from killpoint.results import private_jobs
from killpoint.results.models import Report

_ARGUMENTS = {"sweep": 0, "replay": 2}  # how many of killpoint's own come before a subject's command
_FLAGS = {"--rerun", "--strict", "--keep", "--yes", "--bystander", "--in-cluster", "--restart-schedulers"}
_FLAGS |= {"--failed-first", "--fail-fast"}
_COMMAND_OPTIONS = {f"--{key}" for key in withholding.COMMANDS}


def _text(text: str) -> str:
    return redact.text(withholding.without_edits(text))


def _command(words: Sequence[str]) -> list[str]:
    """killpoint's own command line, up to where the subject's begins."""
    if list(words[:1]) != ["killpoint"] or not set(words[1:2]) & _ARGUMENTS.keys():
        return list(map(redact.by_shape, words))
    kept, rest, arguments = list(words[:2]), iter(words[2:]), _ARGUMENTS[words[1]]
    for word in rest:
        option, equals, _ = word.partition("=")
        if word == "--" and arguments:
            kept.append(word)
        elif not word.startswith("--") and arguments:
            kept.append(word)
            arguments -= 1
        elif word == "--" or not word.startswith("--") or "--" in kept:
            return [*kept, HIDDEN] if "--" in kept else [*kept, "--", HIDDEN]
        elif word in _FLAGS:
            kept.append(word)
        else:
            value = word[len(option) + 1 :] if equals else next(rest, "")
            if option == "--image" and not {"kind", "--cluster=kind"} & set(words):
                value = f"{value.partition('=')[0]}={HIDDEN}"
            value = (
                HIDDEN if option in _COMMAND_OPTIONS else redact.by_shape(withholding.without_edits(value))
            )
            kept += [f"{option}={value}"] if equals else [option, value]
    return kept


def report(report: Report) -> None:
    """In place, so that what is shown is what is stored. The rest of a report comes from stored histories."""
    report.command = _command(report.command)
    redact.publish(word.partition("=")[2] if word.startswith("--") else word for word in report.command)
    report.errors = list(map(_text, report.errors))
    report.unreached = list(map(withholding.without_edits, report.unreached))
    for trial in report.trials:
        for fault in trial.faults:
            fault.spec = withholding.without_edits(fault.spec)
        trial.reason = withholding.without_edits(trial.reason) if trial.history else _text(trial.reason)


def _job(job: Job, specs: list[str]) -> Job:
    if not withholding.has_started(job):
        return job  # it comes from a stored run, and must not pass for one of this user's
    changes: dict[str, Any] = {key: [HIDDEN] for key in withholding.commands(job)}
    if job.has_program:
        edits = [spec for spec in specs if withholding.without_edits(spec) != spec]
        changes["command"] = [private_jobs.keep(job, edits)]
    changes["images"] = {pattern: [HIDDEN] for pattern in job.images}
    changes["env"] = dict.fromkeys(job.env, HIDDEN)
    changes["faults"] = list(map(withholding.without_edits, job.faults))
    return job.model_copy(update=changes)


def _event(event: e.AnyEvent, patches: withholding.Withholding) -> e.AnyEvent:
    match event:
        case e.Request() if event.error:
            return event.model_copy(update={"error": redact.text(event.error)})
        case e.Output() | e.Evidence() | e.Remark():
            return event.model_copy(update={"text": redact.text(event.text)})
        case e.Inconclusive():
            return event.model_copy(update={"reason": _text(event.reason)})
        case e.Edited():
            return event.model_copy(update={"patch": patches.patch(event.patch)})
    return event


def history(history: History) -> History:
    """A copy that can be stored. Its objects were withheld as they were recorded."""
    redact.publish(name for request in history.of(e.Request) for name in (request.name, request.resource))
    patches = withholding.Withholding(history.namespace)
    return replace(
        history,
        job=_job(history.job, [fault.spec for fault in history.faults]),
        faults=[f.model_copy(update={"spec": withholding.without_edits(f.spec)}) for f in history.faults],
        events=[_event(event, patches) for event in history.events],
    )
