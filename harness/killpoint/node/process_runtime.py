"""Runs the containers whose images a job names as processes, and simulates the others."""

import asyncio
import contextlib
import shutil
import subprocess
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from killpoint.actors import pod_view, runner
from killpoint.actors.home import Home
from killpoint.actors.pod_network import PodNetwork
from killpoint.actors.pod_view import PodView
from killpoint.base.errors import ApiError
from killpoint.kube import objects
from killpoint.kube.api import AsyncApi, Object
from killpoint.model import withholding
from killpoint.model.job import Job
from killpoint.node import container_config, pod_needs, volume_files
from killpoint.node.probes import Prober
from killpoint.node.process_container import ProcessContainer
from killpoint.node.runtime import Container, Sandbox, SimulatedContainer, Simulation
from killpoint.process.processes import Process

_SYNC_SECONDS = 0.5
_NOT_FOUND = (126, 127)  # a shell's statuses for it
_TOKEN_SECONDS = 24 * 3600


class Owner(Protocol):
    """The trial that the containers belong to."""

    job: Job
    blanks: dict[str, str]
    proxy_port: int

    def completes(self, pod: Object, spec: Object) -> bool:
        """Of a container that is only simulated: whether it ends by itself."""

    async def starting(self, container: ProcessContainer) -> None: ...

    async def exited(self, container: ProcessContainer, code: int) -> None:
        """The kubelet hears of it, and may start it again, once this returns."""


class ProcessRuntime:
    """Lives on the loop."""

    def __init__(self, api: AsyncApi, network: PodNetwork, owner: Owner, claims: Path) -> None:
        """`claims` is a folder for persistent volumes."""
        self.api = api
        self.network = network
        self.owner = owner
        self.claims = claims

    async def open(self, pod: Object, address: str) -> Sandbox:
        withholding.learn_manifest(pod)  # its containers may print their arguments
        view = None
        if self.owner.job.runs_in(pod):
            place = await self.network.attach(self.owner.proxy_port, address)
            view = PodView(place, pod["spec"].get("hostname") or objects.name(pod), objects.namespace(pod))
        return _Sandbox(self, view)


class _Sandbox:
    def __init__(self, runtime: ProcessRuntime, view: PodView | None) -> None:
        self._runtime = runtime
        self._api = runtime.api
        self._view = view
        self._tasks: list[asyncio.Task[None]] = []
        self._homes: list[Home] = []
        self._last_data: volume_files.Data = {}

    async def start(self, pod: Object, spec: Object, changed: Callable[[], None]) -> Container:
        owner = self._runtime.owner
        if not (self._view and owner.job.command_of(spec)):
            if owner.completes(pod, spec):
                return SimulatedContainer(spec, completes=True)
            return await Simulation().start(pod, spec, changed)
        while True:
            with contextlib.suppress(ApiError):  # its service account or the cluster's CA may be yet to come
                return await self._start(self._view, pod, spec, changed)
            await asyncio.sleep(_SYNC_SECONDS)

    async def _start(
        self, view: PodView, pod: Object, spec: Object, changed: Callable[[], None]
    ) -> Container:
        owner, names = self._runtime.owner, {mount["name"] for mount in spec.get("volumeMounts", ())}
        volumes = {each["name"]: each for each in pod["spec"].get("volumes", ()) if each["name"] in names}
        audiences = {name for volume in volumes.values() for name in volume_files.token_audiences(volume)}
        tokens = {audience: await self._token(pod, audience) for audience in audiences}
        container = ProcessContainer(pod, spec, tokens, changed)
        variables = await container_config.variables(self._api, pod, spec, view.hostname)
        folders = {name: self._folder(view, container, volume) for name, volume in volumes.items()}
        projected = {folders[name]: v for name, v in volumes.items() if volume_files.is_projected(v)}
        written = await self._write(container, projected, {})

        argv, env = runner.command_line(owner.job, owner.job.command_of(spec), owner.blanks)
        own = {name: value for name, value in env.items() if name not in variables}
        visible = pod_view.needed_paths(argv, own, owner.job.folder)
        argv += container_config.arguments(spec, variables)
        self._homes.append(home := Home())
        mounts = home.enter(env, None)  # the user's, whatever the pod calls its own
        env |= pod_view.NO_PROXY | variables
        for mount in spec.get("volumeMounts", ()):
            inner = mount.get("subPath") or container_config.expand(mount.get("subPathExpr", ""), variables)
            mounts[Path("/", mount["mountPath"])] = source = folders[mount["name"]] / inner.lstrip("/")
            if not source.exists():
                source.mkdir(parents=True)
        if pod_view.TMP not in (*mounts, owner.job.folder):  # or trials would meet there
            mounts[pod_view.TMP], entries = view.new_tmp(mounts)
            visible += entries
        container.message_file = view.folder / f"message-{len(self._tasks)}-{spec['name']}"
        container.message_file.touch()
        mounts[Path("/", spec["terminationMessagePath"])] = container.message_file
        await owner.starting(container)
        keep_files = partial(self._keep_up_to_date, container, projected, written)
        in_pod = partial(view.command, mounts=mounts, visible=visible)
        self._tasks.append(asyncio.create_task(self._run(view, container, argv, env, in_pod, keep_files)))
        return container

    async def _token(self, pod: Object, audience: str) -> str:
        namespace, account = objects.namespace(pod), pod["spec"]["serviceAccountName"]
        spec = {"audiences": [audience] if audience else [], "expirationSeconds": _TOKEN_SECONDS}
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        request = {"spec": spec | {"boundObjectRef": objects.owner_reference(pod)}}
        return str((await self._api.request("POST", path, request))["status"]["token"])

    def _folder(self, view: PodView, container: ProcessContainer, volume: Object) -> Path:
        if claim := volume.get("persistentVolumeClaim"):
            return self._runtime.claims / objects.namespace(container.pod) / str(claim["claimName"])
        # Each start has its own token, which tells the proxy whose request it is.
        sharer = f"start-{len(self._tasks)}-{container.spec['name']}"
        return (
            view.folder
            / "volumes"
            / (sharer if volume_files.is_projected(volume) else "pod")
            / str(volume["name"])
        )

    async def _write(
        self, container: ProcessContainer, volumes: dict[Path, Object], before: dict[Path, volume_files.Files]
    ) -> dict[Path, volume_files.Files]:
        written = {}
        for folder, volume in volumes.items():
            files = await volume_files.read(self._api, container, volume, self._last_data)
            volume_files.write(folder, files, before.get(folder, {}))
            written[folder] = files
        return written

    async def _keep_up_to_date(
        self,
        container: ProcessContainer,
        volumes: dict[Path, Object],
        written: dict[Path, volume_files.Files],
    ) -> None:
        """An operator may write its webhook's certificate to a Secret, and wait for the file."""
        changing = {folder: v for folder, v in volumes.items() if not pod_needs.is_from_admission(v)}
        while changing:
            await asyncio.sleep(_SYNC_SECONDS)
            with contextlib.suppress(ApiError):
                if any("downwardAPI" in each for v in changing.values() for each in pod_needs.sources(v)):
                    container.pod = container.pod | {
                        "metadata": (await self._api.get(container.pod))["metadata"]
                    }
                written = await self._write(container, changing, written)

    async def _run(
        self,
        view: PodView,
        container: ProcessContainer,
        argv: list[str],
        env: dict[str, str],
        in_pod: Callable[[list[str]], list[str]],
        keep_files: Callable[[], Coroutine[Any, Any, None]],
    ) -> None:
        owner, code = self._runtime.owner, 128

        async def execute(command: list[str]) -> bool:
            """An image's own program is not on this machine, and then there is nothing to ask."""
            if not (program := shutil.which(command[0])):
                return True
            line = in_pod([program, *command[1:]])
            probe = Process(line, env=env, cwd=owner.job.folder, output=subprocess.DEVNULL)
            try:
                while probe.poll() is None:
                    await asyncio.sleep(0.02)
                return probe.poll() in (0, *_NOT_FOUND)
            finally:
                probe.kill(wait=False)

        prober = Prober(self._runtime.network, view.place.address, container, execute)
        helpers = [asyncio.create_task(work) for work in (keep_files(), prober.follow())]
        try:
            code = await container.run(in_pod(argv), env, owner.job.folder)
        except (OSError, ValueError) as error:
            container.tail.add(f"killpoint cannot start {argv[0]}: {error}\n".encode())
        finally:
            for helper in helpers:
                helper.cancel()
            container.set_ready(False)
            await asyncio.gather(*helpers, return_exceptions=True)
            await owner.exited(container, code)
            container.exit.set_result(code)

    async def close(self) -> None:
        """Its containers have ended."""
        await asyncio.gather(*self._tasks)
        for home in self._homes:
            home.close()
        if self._view:
            await self._runtime.network.detach(self._view.place)
            self._view.close()
