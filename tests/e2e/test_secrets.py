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
kubectl create service clusterip alias --tcp=80 --clusterip="$(head -1 refused)" || true
kubectl create configmap trial --from-literal=a="$(tail -1 refused)" --dry-run=server -o yaml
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
    (tmp_path / "refused").write_text(f"{planter()}\n{planter()}")  # only in writes that are never stored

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
    assert "must be a valid IP address" in written
    assert 'pods \\"driver\\" already exists' in written and "another operation is in progress" in written


def test_a_password_of_digits_in_a_setup_secret_is_not_in_the_error(tmp_path, tools):
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: 55512340987}}"
    (tmp_path / "setup.yaml").write_text(secret)
    swept = killpoint(tmp_path, "sweep", "--setup", "setup.yaml", "--out", "out", "--", "true", env=tools)
    shown = swept.stdout + swept.stderr
    assert swept.status in (2, 3) and "stringData" in shown
    assert "512340987" not in shown + b"".join(contents(tmp_path / "out").values()).decode()
