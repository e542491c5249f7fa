"""What the tests on kind start from: images of the programs that killpoint builds, and their charts.

KIND_NODE_IMAGE, LAB_BASE_IMAGE (which stands in for busybox) and YUNIKORN_CHART let them run with no network.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

from killpoint import programs
from killpoint.programs.pins import MODULES

BASE = os.environ.get("LAB_BASE_IMAGE", "busybox")
NODE = ["--kind-image", image] if (image := os.environ.get("KIND_NODE_IMAGE")) else []
_CHARTS = {"volcano": "installer/helm/chart/volcano", "kueue": "charts/kueue"}


def docker(*arguments):
    return subprocess.run(["docker", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def has_engine():
    return (
        bool(shutil.which("docker"))
        and not subprocess.run(["docker", "info"], capture_output=True).returncode
    )


def pack(folder, image, binary, path, *instructions):
    """An image with one binary in it."""
    folder.mkdir()
    shutil.copy(binary, folder / "binary")
    (folder / "Dockerfile").write_text("\n".join([f"FROM {BASE}", f"COPY binary {path}", *instructions]))
    docker("build", "--quiet", "--tag", image, str(folder))
    shutil.rmtree(folder)
    return image


def chart(name):
    if name == "yunikorn":  # it is in no Go module, so by default it is the official one
        return os.environ.get("YUNIKORN_CHART")
    module = MODULES[name]
    cache = os.environ.get("GOMODCACHE") or Path(os.environ.get("GOPATH") or Path.home() / "go", "pkg", "mod")
    path = Path(cache, f"{module.path}@v{module.version}", _CHARTS[name])
    return path if path.exists() else None


def options(folder, *schedulers):
    """The options of a kind cluster that takes these schedulers from this machine."""
    if BASE != "busybox":
        docker("tag", BASE, "busybox")
    found = ["--cluster", "kind", *NODE, "--kind-load", "busybox"]
    for name in schedulers:
        for program in MODULES[name].programs:
            image = f"killpoint-test/{program}:{programs.version(program)}"
            # Kueue's chart names this path, and runs it as no root.
            pack(
                folder / program,
                image,
                programs.find(program),
                "/manager",
                "USER 65532",
                'ENTRYPOINT ["/manager"]',
            )
            found += ["--image", f"{program}={image}"]
        found += ["--chart", f"{name}={path}"] if (path := chart(name)) else []
    return found


def kubectl(kubeconfig, *arguments, stdin=None):
    argv = [
        programs.find("kubectl"),
        f"--kubeconfig={kubeconfig}",
        "--cache-dir=",
        *arguments,
    ]
    return subprocess.run(argv, check=True, input=stdin, stdout=subprocess.PIPE, text=True).stdout


def items(kubeconfig, *arguments):
    return json.loads(kubectl(kubeconfig, "get", *arguments, "--output=json"))["items"]
