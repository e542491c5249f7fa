"""Shell functions from which tests write small subjects, and ways to read their trials."""

from killpoint.results import verdicts

# Each maker prints a reference to what it made. Its second argument is a list of such references.
PRELUDE = r"""
SPEC='"containers":[{"name":"c","image":"busybox"}]'
ref() { kubectl get "$@" -o jsonpath='{.apiVersion} {.kind} {.metadata.name} {.metadata.uid}' | as_ref; }
as_ref() { read a k n u || [ -n "$u" ] || return 1
  echo "{\"apiVersion\":\"$a\",\"kind\":\"$k\",\"name\":\"$n\",\"uid\":\"$u\"}"; }
new() {  # apiVersion kind name owners [body] [metadata]
  echo "{\"apiVersion\":\"$1\",\"kind\":\"$2\",${5:+$5,}
    \"metadata\":{\"name\":\"$3\",${6:+$6,}\"ownerReferences\":[$4]}}" |
  kubectl create --validate=false -f - -o jsonpath='{.apiVersion} {.kind} {.metadata.name} {.metadata.uid}' |
  as_ref; }
pod() { new v1 Pod "$1" "$2" "\"spec\":{$SPEC${4:+,$4}}" "$3"; }
map() { new v1 ConfigMap "$1" "$2" "" "$3"; }
class() { new scheduling.k8s.io/v1 PriorityClass "$1" "$2" '"value":1'; }
own() { kubectl patch "$1" --type=merge -p "{\"metadata\":{\"ownerReferences\":[$2]}}"; }
"""

OWNERS, COLLECTION = "owner-references", "garbage-collection"


def run(sweep, script, faults="kill-before@1", **keys):
    """The default fault is the cheapest, for tests that are about the clean trial."""
    return sweep(PRELUDE + script, faults=faults, **{"settle": 0.3, "patience": 0.3} | keys)


def findings(trial):
    """A trial's violations as (check, name, cause). It must have given an answer."""
    assert trial.verdict == ("fail" if trial.violations else "pass"), (trial.reason, trial.output)
    return {(v.check, v.name, v.cause) for v in trial.violations}


def causes(trial):
    return {cause for _, _, cause in findings(trial)}


def judge(history, *checks):
    return verdicts.judge(history, checks, [], id="again", suite="test")


def assert_inconclusive(trial, reason):
    assert trial.verdict == "inconclusive", trial.violations
    assert reason in trial.reason


def names(history, kind):
    return {
        life[0].object["metadata"]["name"]
        for life in history.lives().values()
        if life[0].object["kind"] == kind
    }


def forget(history, kind, **fields):
    """Take events out of a history."""
    history.events = [
        event
        for event in history.events
        if not (isinstance(event, kind) and fields.items() <= dict(event).items())
    ]
    history.__post_init__()
