"""The image of the chart beside it: a controller for one namespace, and a webhook that defaults a Task."""

import base64
import http.client
import http.server
import json
import ssl
import sys
import time
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
FINALIZER = "shipped.killpoint.dev/pods"


def call(method, path, body=None):
    tls = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    connection = http.client.HTTPSConnection("kubernetes.default.svc", context=tls)
    content = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}", "Content-Type": content}
    connection.request(method, path, body and json.dumps(body), headers)
    return json.load(connection.getresponse())


def controller():
    home = f"namespaces/{(ACCOUNT / 'namespace').read_text()}"
    tasks, pods = f"/apis/shipped.killpoint.dev/v1/{home}/tasks", f"/api/v1/{home}/pods"
    call("POST", f"/api/v1/{home}/configmaps", {"metadata": {"name": "own-state"}})
    call("PATCH", f"/api/v1/{home}/configmaps/own-state", {"data": {"started": str(time.time())}})
    while True:
        for task in call("GET", tasks).get("items", ()):  # a new kind is first answered with 429
            metadata, name = task["metadata"], task["metadata"]["name"]
            if "deletionTimestamp" in metadata:
                if call("DELETE", f"{pods}/{name}").get("code") != 403:
                    call("PATCH", f"{tasks}/{name}", {"metadata": {"finalizers": None}})
            elif not metadata.get("finalizers"):
                call("PATCH", f"{tasks}/{name}", {"metadata": {"finalizers": [FINALIZER]}})
            elif call("GET", f"{pods}/{name}").get("code") == 404:
                owner = {key: task[key] for key in ("apiVersion", "kind")} | {"name": name}
                own = {"name": name, "ownerReferences": [owner | {"uid": metadata["uid"]}]}
                containers = [{"name": "main", "image": task["spec"]["image"]}]  # the webhook's default
                call("POST", pods, {"metadata": own, "spec": {"containers": containers}})
        time.sleep(0.3)


class Webhook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        patch = json.dumps([{"op": "add", "path": "/spec", "value": {"image": "busybox"}}])
        asked = review.pop("request")
        response = {
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(patch.encode()).decode(),
        }
        if review["kind"] == "ConversionReview":
            converted = [obj | {"apiVersion": asked["desiredAPIVersion"]} for obj in asked["objects"]]
            response = {"convertedObjects": converted, "result": {"status": "Success"}}
        review["response"] = response | {"uid": asked["uid"]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


def webhook(folder):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(f"{folder}/tls.crt", f"{folder}/tls.key")
    server = http.server.ThreadingHTTPServer(("", 443), Webhook)  # in its pod's own network
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


if __name__ == "__main__":
    assert ACCOUNT.exists(), "it runs only in a pod"
    if sys.argv[-1] == "controller":
        controller()
    else:
        webhook(sys.argv[-1])
