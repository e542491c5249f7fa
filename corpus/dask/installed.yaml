# The dask-kubernetes operator from its own chart, with that chart's RBAC. In this folder:
#
#   pip install dask-kubernetes==2026.3.0
#   package=$(python -c 'import dask_kubernetes as d; print(*d.__path__)')
#   ln -s "$package/operator/deployment/helm/dask-kubernetes-operator" chart
schema: 1
name: dask-kubernetes
version: 2026.3.0
jobs:
  - name: job
    with: none
    install: chart
    images: {"*/dask-kubernetes-operator:*": kopf run -m dask_kubernetes.operator.controller}
    apply: job.yaml
    roles:
      driver: dask.org/component=job-runner
      executors: dask.org/component=worker
