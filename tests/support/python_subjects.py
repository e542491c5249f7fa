"""Small subjects written on the reference's client, and variants of the reference itself."""

import sys
import textwrap

from command import FIXTURES

from killpoint.config import subject_files

PRELUDE = """
import json, os, signal, sys, threading, time
from killpoint_reference import kubeconfig, manifests
from killpoint_reference.api import Api, manifest
from killpoint_reference.errors import ApiError
from killpoint_reference.objects import owned_by
api = Api(kubeconfig.load())
def pod(name, **spec):
    body = {"containers": [{"name": "c", "image": "busybox"}], "restartPolicy": "Never"} | spec
    return manifest("Pod", {"name": name, "labels": {"role": name}}, spec=body)
def config(name):
    return manifest("ConfigMap", {"name": name})
def say(*words):
    print(*words, flush=True)
def each_root():
    for _ in api.changes("Application"):
        yield from api.items("Application")
"""
OPERATOR = {
    "crd": [FIXTURES / "reference/crds.yaml"],
    "apply": FIXTURES / "reference/application-default.yaml",
}


def program(source):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(source)]


def reference(name, defect=None, **keys):
    """The command and the keys of one of the reference's jobs, with no scenario but its life."""
    job = next(job for job in subject_files.load(FIXTURES / "reference/subject.yaml") if job.name == name)
    fields = {key: getattr(job, key) for key in ("schedulers", "crd", "apply", "root", "rerun", "roles")}
    return [*job.command, *(["--defect", defect] if defect else [])], fields | {"settle": 2} | keys


def variant(body):
    """The reference's operator, with these methods of its Applications overridden."""
    source = (
        "from killpoint_reference import cli, defects, kueue\n"
        "class Variant(defects.Applications):\n"
        + textwrap.indent(textwrap.dedent(body), "    ")
        + "\ndefects.DEFECTS['variant'] = defects.Parts(controllers=(Variant,))\n"
        "cli.main(['operator', '--defect', 'variant'])"
    )
    return [sys.executable, "-c", source]


def failures(trials):
    """By trial, its checks and causes. Every trial must have given an answer."""
    unanswered = {
        name: (t.reason, t.output) for name, t in trials.items() if t.verdict not in ("pass", "fail")
    }
    assert not unanswered, unanswered
    return {
        name: {(v.check, v.cause) for v in trial.violations}
        for name, trial in trials.items()
        if trial.violations
    }
