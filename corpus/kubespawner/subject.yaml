# JupyterHub's KubeSpawner, by the `python` on PATH: pip install jupyterhub-kubespawner
schema: 1
name: kubespawner
jobs:
  - name: server
    with: none
    in-cluster: true
    command: python spawn.py
    cleanup: python spawn.py stop
