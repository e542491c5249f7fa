"""Objects with a random value in every field that takes free text."""

import base64
import json
import random
import string

_ALPHABETS = (
    string.ascii_letters + string.digits,
    string.hexdigits[:16],
    string.digits,
    string.ascii_letters + string.digits + "!#%&*+-._~",
)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class Planter:
    """Each call gives a new value. `values` has them all."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.values = []

    def __call__(self):
        middle = self.random.choices(self.random.choice(_ALPHABETS), k=self.random.randint(10, 24))
        self.values.append(
            self.random.choice("123456789") + "".join(middle) + self.random.choice("0123456789")
        )
        return self.values[-1]

    def text(self):
        """A value, alone or within what programs usually put around one."""
        return self.random.choice(
            [
                "{}",
                "/{}",
                "-p{}",
                "bob:{}",
                "--conf=a.b={}",
                "https://{}@example.com/etl",
                "postgres://bob:{}@db:5432/a",
                "<property><name>a.b</name><value>{}</value></property>",
                '{{"a": ["{}"]}}',
                "first line\n  word: {}\nlast line",
            ]
        ).format(self())

    def found(self, text):
        forms = {
            v: (v, encoded(v).rstrip("=")[:-1], json.dumps(v).replace("&", "\\u0026")[1:-1])
            for v in self.values
        }
        return [value for value, each in forms.items() if any(form in text for form in each)]

    def pod_spec(self):
        text = self.text
        container = {
            "name": "main",
            "image": "busybox",
            "command": [text()],
            "args": [text(), "-u", text()],
            "workingDir": text(),
            "env": [{"name": name, "value": text()} for name in ("A", "DBPASS", "HOME")],
            "lifecycle": {"preStop": {"exec": {"command": [text()]}}},
            "readinessProbe": {
                "httpGet": {"port": 80, "path": text(), "httpHeaders": [{"name": "X-A", "value": self()}]}
            },
        }
        volume = {"name": "disk", "csi": {"driver": "example.com", "volumeAttributes": {"name": text()}}}
        return {"containers": [container], "volumes": [volume], "restartPolicy": "Never"}

    def objects(self):
        text = self.text

        def made(api_version, kind, name, **fields):
            metadata = {"name": name, "annotations": {"example.com/note": text(), "name": text()}}
            return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}

        def template():
            return {"metadata": {"annotations": {"a": text()}}, "spec": self.pod_spec()}

        traps = ("name", "selector", "kind", "uid", "phase", "key", "replicas", "queueName")
        number = self.random.randrange(10**10, 10**15)
        self.values.append(str(number))
        return [
            made("v1", "Pod", "driver", spec=self.pod_spec()),
            made(
                "v1",
                "ConfigMap",
                "settings",
                data={"name": text(), "site.xml": text(), "pod": json.dumps(template())},
                binaryData={"keytab": encoded(self())},
            ),
            made("v1", "Secret", "keys", data={"a": encoded(self())}, stringData={"b": text()}),
            made("batch/v1", "Job", "later", spec={"suspend": True, "template": template()}),
            made(
                "example.com/v1",
                "Widget",
                "custom",
                spec={
                    **{key: text() for key in traps},
                    "deep": [{key: text() for key in traps} | {"metadata": {"name": self()}}],
                    "labels": {"a": self()},
                    "pin": number,
                    "worker": template(),
                },
                status={
                    "phase": self(),
                    "jobStatus": {"state": text(), "message": text()},
                    "conditions": [{key: self() for key in ("type", "status", "reason", "message")}],
                },
                extra=text(),
            ),
        ]
