"""What a program sees from inside a pod: its network, its names, its volumes and the way to the API."""

import contextlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from killpoint.actors import enter_pod
from killpoint.actors.pod_network import Place
from killpoint.kube import addresses
from killpoint.kube.objects import Object
from killpoint.process import processes

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
SERVER = f"https://{addresses.API}:443"
TMP = Path("/tmp")
NO_PROXY = {"NO_PROXY": "*", "no_proxy": "*"}  # this machine's HTTP proxy is out of reach

_SWITCH = Path("/etc/nsswitch.conf")


def service_variables(name: str, address: str, ports: Sequence[Object]) -> dict[str, str]:
    """Those that a kubelet gives a container for one Service."""
    found = {"SERVICE_HOST": address, "SERVICE_PORT": str(ports[0]["port"])}
    for port in ports:
        number, protocol = str(port["port"]), port["protocol"].lower()
        link = {"": f"{protocol}://{address}:{number}", "_PROTO": protocol, "_PORT": number, "_ADDR": address}
        found.setdefault("PORT", link[""])
        found |= {f"PORT_{number}_{protocol}{suffix}": value for suffix, value in link.items()}
        found |= {f"SERVICE_PORT_{port['name']}": number} if port.get("name") else {}
    return {f"{name}_{key}".upper().replace("-", "_"): value for key, value in found.items()}


API_VARIABLES = service_variables(
    "kubernetes", addresses.API, [{"name": "https", "port": 443, "protocol": "TCP"}]
)


def needed_paths(argv: Sequence[str], env: Mapping[str, str], folder: Path) -> list[Path]:
    """What a program of this machine has in place of an image's files, so no volume may hide it."""
    named = (Path(part) for value in env.values() for part in value.split(os.pathsep))
    folders = [Path(argv[0]).parent, *filter(os.path.isdir, filter(Path.is_absolute, named))]
    prefixes = (each.parent if each.name == "bin" else each for each in folders)
    return [folder, *filter(os.path.exists, (folder / word for word in argv)), *folders, *prefixes]


class PodView:
    def __init__(self, place: Place, hostname: str, namespace: str) -> None:
        self.place = place
        self.folder = processes.scratch()
        self.hostname = hostname[:63]
        self._starts = 0
        (self.folder / "stage").mkdir()
        domains = f"{namespace}.svc.{addresses.DOMAIN} svc.{addresses.DOMAIN} {addresses.DOMAIN}"
        hosts = {
            "127.0.0.1": "localhost",
            place.address: self.hostname,
            addresses.API: " ".join(addresses.API_NAMES),
        }
        files = {
            "hosts": "".join(f"{address} {names}\n" for address, names in hosts.items()),
            "resolv.conf": f"nameserver {addresses.DNS}\nsearch {domains}\noptions ndots:5\n",
        }
        if _SWITCH.exists():  # mDNS would claim cluster.local
            files[_SWITCH.name] = re.sub(r"(?m)^hosts:.*", "hosts: files dns", _SWITCH.read_text())
        self._etc = {Path("/etc", name): self.folder / name for name in files}
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def new_tmp(self, mounts: Iterable[Path]) -> tuple[Path, list[Path]]:
        """A folder to mount at /tmp, and what has to stay visible there. Only new entries are private."""
        own = Path(tempfile.mkdtemp(dir=self.folder))
        # A mount point below one of this machine's entries would be made on this machine.
        entries = list(set(TMP.iterdir()).difference(*(target.parents for target in mounts)))
        for entry in entries:
            with contextlib.suppress(OSError):  # it is no link
                (own / entry.name).symlink_to(entry.readlink())
        return own, entries

    def command(self, argv: Sequence[str], mounts: Mapping[Path, Path], visible: Sequence[Path]) -> list[str]:
        """One that runs `argv` in the pod. The `visible` paths show through any mount above them."""
        settings = {
            "hub": self.place.hub,
            "descriptor": self.place.descriptor,
            "hostname": self.hostname,
            "stage": str(self.folder / "stage"),
            "mounts": {str(target): str(source) for target, source in (self._etc | dict(mounts)).items()},
            "visible": list(map(str, visible)),
        }
        self._starts += 1
        (file := self.folder / f"start-{self._starts}.json").write_text(json.dumps(settings))
        return [sys.executable, "-I", "-S", enter_pod.__file__, str(file), *argv]

    def close(self) -> None:
        processes.discard(self.folder)
