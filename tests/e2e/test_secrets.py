"""No value that a job carries reaches a report, a history or the terminal."""

import json

from command import killpoint
from planting import Planter
from stored_runs import contents

CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                },
            }
        ],
    },
}
SCRIPT = """
echo "$@" "$FROM_THE_JOB" "$INHERITED" | tee given; cat values
kubectl apply -f objects.json -o yaml
kubectl patch configmap settings --type=merge -p '{"immutable": "no"}' || true
kubectl run driver --image=busybox || echo "another operation is in progress"
"""


def test_no_planted_value_is_in_any_output_or_file(tmp_path, tools):
    planter = Planter(seed=12)
    items = planter.objects()
    (tmp_path / "objects.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    (tmp_path / "crd.json").write_text(json.dumps(CRD))
    arguments = [planter.text() for _ in range(10)]
    job = {
        "command": ["sh", "-ec", SCRIPT, "sh", *arguments],
        "env": {"FROM_THE_JOB": planter.text()},
        "crd": "crd.json",
        "root": "Pod",
        "faults": ["edit=root:" + json.dumps({"metadata": {"annotations": {"a": planter()}}}) + "@5"],
        "settle": 0.2,
    }
    (tmp_path / "subject.json").write_text(json.dumps({"name": "mine", "jobs": [job]}))
    env = tools | {"INHERITED": planter.text()}
    (tmp_path / "values").write_text("\n".join(planter.values))

    swept = killpoint(tmp_path, "sweep", "--subject", "subject.json", "--out", "out/run", env=env)
    given = (tmp_path / "given").read_text()
    (tmp_path / "given").unlink()
    again = killpoint(tmp_path, "replay", "out/run", "edit-root-5", "--out", "out/again", env=env)
    assert (tmp_path / "given").read_text() == given
    stranger = env | {"KILLPOINT_STATE": str(tmp_path / "other")}
    refused = killpoint(tmp_path, "replay", "out/run", "clean", env=stranger)
    assert (swept.status, again.status, refused.status) == (1, 1, 2)

    written = b"".join(contents(tmp_path / "out").values()).decode()
    shown = "".join(outcome.stdout + outcome.stderr for outcome in (swept, again, refused))
    assert planter.found(written + shown) == []
    assert 'pods \\"driver\\" already exists' in written and "another operation is in progress" in written
