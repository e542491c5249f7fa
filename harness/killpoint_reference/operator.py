"""The operator's loop. Watches only wake it: one thread reads afresh, decides and writes."""

import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from killpoint_reference.api import BACKOFF, Api
from killpoint_reference.controller import Controller
from killpoint_reference.errors import ApiError, Error
from killpoint_reference.gangs import Gangs
from killpoint_reference.kueue import QUEUE_LABEL
from killpoint_reference.objects import APP_ID, Object, label

_GATHER = 0.03  # events come in bursts, and one pass serves a whole burst


class Operator:
    def __init__(self, api: Api, gangs: Gangs, controllers: Sequence[Controller]) -> None:
        self.api = api
        self.gangs = gangs
        self.controllers = controllers
        self.wake = threading.Event()
        self.watchers: dict[str, threading.Thread] = {}
        self.in_use: set[str] = set()  # kinds of which a watch has seen an object; the rest need no reading
        self.problems: set[str] = set()

    def run(self) -> NoReturn:
        self.check_cluster()
        self.watch("Pod", APP_ID)
        self.watch("Workload")
        while True:
            self.wake.clear()
            reported, self.problems = self.problems, set()
            with self.attempt("reading"):
                self.reconcile()
            for problem in sorted(self.problems - reported):
                print(f"killpoint-reference: {problem}; trying again", file=sys.stderr)
            self.wake.wait(BACKOFF if self.problems else None)
            time.sleep(_GATHER)

    def reconcile(self) -> None:
        pods: defaultdict[str, list[Object]] = defaultdict(list)
        for pod in self.api.items("Pod", APP_ID):
            pods[label(pod, APP_ID)].append(pod)
        for app_id in sorted(pods):  # gangs first: nothing may delay a release
            with self.attempt(f"gang {app_id}"):
                self.gangs.reconcile(pods[app_id])
        for controller in self.controllers:
            self.watch(controller.kind)
            for root in controller.roots() if controller.kind in self.in_use else ():
                name = root["metadata"]["name"]
                with self.attempt(f"{controller.kind} {name}"):
                    controller.reconcile(root, pods[name])
                    if label(root, QUEUE_LABEL):
                        self.watch("Workload")  # Kueue may have been installed since we started

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """One job's trouble must not hold up the others."""
        try:
            yield
        except Error as error:
            self.problems.add(f"{what}: {error}")

    def watch(self, kind: str, selector: str = "") -> bool:
        """Watch a kind, unless we do already. False if that has just failed."""

        def heard(may_exist: bool) -> None:
            if may_exist:
                self.in_use.add(kind)
            self.wake.set()

        def follow() -> None:
            for may_exist in changes:
                heard(may_exist)

        if kind in self.watchers and self.watchers[kind].is_alive():
            return True
        changes = Api(self.api.config).changes(kind, selector)
        if (failed := next(changes, None)) is None:  # one that has just opened has seen nothing yet
            return False
        heard(failed)
        self.watchers[kind] = threading.Thread(target=follow, daemon=True)
        self.watchers[kind].start()
        return not failed

    def check_cluster(self) -> None:
        """Stop at once for the mistakes that waiting will not mend."""
        for controller in self.controllers:
            try:
                if not self.watch(controller.kind):
                    self.api.items(controller.kind)
            except ApiError as error:
                if error.code == 404:
                    advice = "apply fixtures/reference/crds.yaml"
                    raise Error(f"the cluster has no kind {controller.kind}: {advice}") from error
                if error.code in (0, 401):
                    raise
