title: dask-kubernetes
version: 2026.3.0
about: The operator runs a DaskJob. In the sweep `whole` it is installed from its own chart.
install:
  # The libraries decide the order of the operator's writes, and how long it takes to start.
  pip:
    - dask-kubernetes==$VERSION
    - kopf==1.45.2
    - kr8s==0.20.15
    - kubernetes==32.0.1
    - kubernetes-asyncio==32.3.0
    - setuptools<81 # the releases of 2025 import pkg_resources
  env: {CHART: $SITE/dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator}
command: sweep --subject subject.yaml --subject-version $VERSION --crd $CHART/crds
bugs:
  own-cluster:
    reports: {dask-kubernetes#940: "https://github.com/dask/dask-kubernetes/issues/940"}
    what: After one failed write, a DaskJob never gets its runner.
    cause: "`daskjob_create_components` runs again, creates its DaskCluster without looking for it, and gets 409."
    seen: &kubectl It was confirmed with kubectl.
    rate: 10
  never-started:
    what: After a kill, a DaskJob has no status and never starts.
    cause: >-
      `daskjob_create` sets the first status through kopf's patch, and kopf writes the status only after it has marked
      the object as handled. All else waits for that status.
    seen: *kubectl
    rate: 10
  no-workers:
    reports: {as dask-kubernetes#976: "https://github.com/dask/dask-kubernetes/issues/976"}
    what: After one failed write, a DaskCluster runs with no workers.
    cause: >-
      `daskcluster_create_components` is tried again only while the phase is `Created`, and
      `handle_scheduler_service_status` sets it to `Running` as soon as the Service exists.
    seen: *kubectl
    rate: 10
  stays-running:
    reports: {as dask-kubernetes#975: "https://github.com/dask/dask-kubernetes/issues/975"}
    what: After a kill, a job that has ended stays `Running`.
    cause: >-
      The handlers of the runner's end delete the DaskCluster before they write the job's status, and fail on its
      absence when they run again.
    seen: *kubectl
    rate: 10
  dying-cluster:
    what: A DaskJob that is made again under its name gets no DaskCluster, if the old one is still being deleted.
    cause: "`daskjob_create_components` takes any DaskCluster of that name for its own."
    seen: *kubectl
    rate: 10
  status-falls-back:
    what: After a kill, a job whose runner is Running stays `ClusterCreated`.
    cause: >-
      `daskjob_create_components` runs again and always sets `ClusterCreated`, even if the runner's handler has just
      set `Running`.
    seen: The restarted operator writes `Running`, then `ClusterCreated`, and no further status.
    rate: 10
  group-leak:
    what: A DaskWorkerGroup leaks if its DaskCluster is deleted just after making it.
    cause: "`daskcluster_create_components` creates it with no owner, and `daskworkergroup_create` adds one later."
    rate: 5
sweeps:
  - name: retry
    version: 2025.4.0
    options: --faults reject=500@create:Pod
    finds:
      never-made Pod/sum-runner: own-cluster
  - name: retry-fixed
    version: 2025.4.1
    options: --faults reject=500@create:Pod
    fixed: [own-cluster]
  - name: newest
    options: --faults kill-after@1,reject=500@create:DaskWorkerGroup,kill-after@delete:DaskCluster
    finds:
      never-made DaskCluster/sum: never-started
      never-made DaskWorkerGroup/sum-default: no-workers
      other-status DaskJob/sum: stays-running
  - name: recreate
    # It is a race with the old cluster's deletion, so it gets several chances.
    options: >-
      --faults recreate@create:Deployment/sum-scheduler,recreate@create:Service,recreate@create:DaskWorkerGroup
      --patience 15
    finds:
      never-made DaskCluster/sum: dying-cluster
    may-find:
      no-owner DaskWorkerGroup/sum-default: group-leak
      never-made Deployment/sum-default-worker-*: group-leak
  - name: restart
    options: --faults kill-after@create:Pod --patience 10
    finds:
      other-status DaskJob/sum: status-falls-back
    may-find:
      no-owner DaskWorkerGroup/sum-default: group-leak
  - name: whole
    whole: true
    command: sweep --subject installed.yaml --install $CHART
    finds:
      never-made DaskCluster/sum: never-started
      other-status DaskJob/sum: stays-running
      no-owner DaskWorkerGroup/sum-default: group-leak
