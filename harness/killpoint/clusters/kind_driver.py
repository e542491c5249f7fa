"""pytest-kind in a process of its own, since it writes to its working folder and cannot be interrupted.

kind_driver KIND KUBECTL NAME KUBECONFIG create CONFIG IMAGE | load IMAGE ARCHIVE | delete
"""

import os
import subprocess
import sys
from pathlib import Path


def main(kind: str, kubectl: str, name: str, kubeconfig: str, action: str, *arguments: str) -> None:
    from pytest_kind import KindCluster

    os.environ["KIND_EXPERIMENTAL_PROVIDER"] = "docker"  # where the name was found to be free
    image = arguments[1] if action == "create" else None
    cluster = KindCluster(name, Path(kubeconfig), image or None, Path(kind), Path(kubectl))
    try:
        if action == "create":
            cluster.create(arguments[0])
        elif action == "load":
            subprocess.run([kind, "load", "image-archive", f"--name={name}", arguments[1]], check=True)
        else:
            cluster.delete()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # kind has said why


if __name__ == "__main__":
    main(*sys.argv[1:])
