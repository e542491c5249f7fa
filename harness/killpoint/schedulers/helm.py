"""Installs a scheduler in a kind cluster, from its official chart or the user's."""

import json
from collections.abc import Callable

from killpoint import programs
from killpoint.base.errors import KillpointError, Unavailable
from killpoint.base.progress import step
from killpoint.clusters import docker
from killpoint.clusters.base import Cluster
from killpoint.clusters.tenancy import Tenancy
from killpoint.process import processes
from killpoint.schedulers.charts import CHARTS, images_of
from killpoint.schedulers.deployed import Deployed

_SECONDS = 300


class Charted(Deployed):
    def __init__(
        self, name: str, version: str, cluster: Cluster, stay: Tenancy | None, load: Callable[[str], None]
    ) -> None:
        super().__init__(name, cluster.api, stay)
        self._wanted = version or programs.version(name)
        self._cluster = cluster
        self._load = load
        self._last_logs: dict[str, str] = {}
        self._chart = CHARTS[name]
        self.stock_config = name not in cluster.site.scheduler_config and name not in cluster.site.values

    def install(self) -> None:
        if self.find():  # in a kept cluster
            return super().install()
        for image in filter(docker.has_image, images_of(self.name, self._cluster.site).values()):
            self._load(image)
        with step(f"Installing {self.name} with Helm", estimate=30):
            try:
                self._install_chart()
                return super().install()
            except KillpointError:
                self._last_logs = self.logs()
                # Its webhooks would get in the way of the trials that do not need it.
                self._helm("uninstall", self.name, "--no-hooks")
                self._deployments = []
                raise

    def logs(self) -> dict[str, str]:
        return self._last_logs or super().logs()

    def _install_chart(self) -> None:
        site = self._cluster.site
        ours = self._cluster.folder / f"{self.name}-values.json"
        ours.write_text(json.dumps(self._chart.values(site, self._cluster.quota)))
        source = [site.chart[self.name]] if self.name in site.chart else self._chart.source(self._wanted)
        files = [f"--values={path}" for path in (ours, *site.values.get(self.name, ()))]
        outcome = self._helm("install", self.name, *source, *files, "--create-namespace")
        if not outcome.ok:
            raise Unavailable(
                f"Helm could not install {self.name}: {outcome.tail(3).removeprefix('Error: ')} "
                f"With no network, give a chart with --chart {self.name}=PATH. `--cluster local` needs none."
            )

    def _helm(self, *arguments: str) -> processes.Outcome:
        cluster = self._cluster
        where = [f"--kubeconfig={cluster.kubeconfig}", f"--namespace={self._chart.namespace}"]
        # These could point Helm at another cluster.
        env = {
            name: value for name, value in processes.child_env().items() if not name.startswith("HELM_KUBE")
        }
        env["HELM_CACHE_HOME"] = env["KUBECACHEDIR"] = str(cluster.folder / "helm")
        return processes.run([str(programs.find("helm")), *arguments, *where], seconds=_SECONDS, env=env)
