title: KubeRay
version: 1.8.0
about: >-
  The operator runs a RayJob with Volcano. A RayCluster that is made again under its name can lack its pods until the
  operator's next look, 300 s later. That is only slow, so give `--patience 330` with `recreate` or `evict`. With
  YuniKorn, `recreate@2` can show a rare stall, in which the new pods join the old application and stay Pending.
install:
  module: github.com/ray-project/kuberay/ray-operator@v$VERSION
  build: {ray-operator: .}
command: sweep --subject subject.yaml --subject-version $VERSION --crd $SOURCE/config/crd/bases
bugs:
  podgroup-kept:
    reports: {kuberay#4473: "https://github.com/ray-project/kuberay/issues/4473"}
    what: A finished RayJob's PodGroup stays `Inqueue`, with no fault at all.
    cause: The RayJob controller does nothing about the PodGroup when a job ends.
    seen: &kubectl It was confirmed with kubectl.
    rate: 10
  podgroup-deleted:
    reports: {kuberay#4643: "https://github.com/ray-project/kuberay/issues/4643"}
    what: The PodGroup of a cluster that is kept after its job is deleted, so the cluster runs uncounted.
    cause: "`CleanupOnCompletion` in `volcano_scheduler.go` deletes the PodGroup, whether or not the RayCluster stays."
    seen: *kubectl
    rate: 10
  release-not-retried:
    what: A release of the PodGroup that fails is not tried again. A conflict with Volcano's own write is enough.
    cause: >-
      For a job that has ended, `Reconcile` in `rayjob_controller.go` calls `cleanupBatchSchedulerResources` in a
      `defer`, and only logs its error.
    seen: *kubectl
    rate: 10
  status-from-503:
    what: "With `--use-kubernetes-proxy`, a running job gets `jobStatus: Failure` while its dashboard does not answer."
    cause: >-
      `GetJobInfo` in `dashboard_httpclient.go` takes any answer but 404 for the dashboard's, and so reads the API
      server's 503, whose `status` is `Failure`, as the job's.
    seen: *kubectl
    rate: 10
  redis-job-refused:
    reports: {kuberay#3388: "https://github.com/ray-project/kuberay/issues/3388"}
    what: A namespace that holds a fault-tolerant RayCluster is never deleted, with no fault at all.
    cause: >-
      `rayClusterReconcile` removes its finalizer only once a Job has cleaned up Redis, and a namespace that is being
      deleted refuses that Job. The fix is a timeout.
    seen: Each create of the Job gets 403, and the RayCluster keeps its finalizer.
    rate: 10
  second-head:
    reports: {kuberay#3013: "https://github.com/ray-project/kuberay/issues/3013"}
    what: An operator that restarts with a stale cache makes a second head pod, and then no longer reconciles the RayCluster.
    cause: >-
      `reconcilePods` counts the pods in its cache, and the expectations that guard that count do not outlast the
      process. Pod names are generated, so nothing refuses the second. `ENABLE_DETERMINISTIC_HEAD_POD_NAME=true` avoids it.
    seen: Two head pods are Running, and each reconcile logs `2 head pods found` and asks for one to be deleted.
    rate: 10
sweeps:
  - name: finished
    version: 1.5.0
    options: --only volcano --checks quota --faults reject=503:5@update:PodGroup --patience 15
    finds:
      kept-after-end PodGroup/ray-job-pg: podgroup-kept
  - name: kept
    version: 1.6.0
    options: --only volcano --only volcano-kept --checks quota --faults reject=503:5@update:PodGroup --patience 15
    fixed: [podgroup-kept]
    finds:
      uncounted Pod/job-*-head-*: podgroup-deleted
      uncounted Pod/job-*-workers-worker-*: podgroup-deleted
  - name: release
    options: --only volcano --checks quota,honest-outcome --faults reject=503:5@update:PodGroup --patience 15
    finds:
      kept-after-end PodGroup/ray-job-pg: release-not-retried
      false-failure RayJob/job: status-from-503
  - name: namespace
    version: 1.5.0
    options: --only redis --delete namespace --faults kill-after@1 --patience 15
    finds:
      finalizer-stuck RayCluster/ray: redis-job-refused
  - name: namespace-fixed
    options: --only redis --delete namespace --faults kill-after@1
    fixed: [redis-job-refused]
  - name: stale-cache
    options: --only volcano-cluster --checks exactly-once --faults rewind=2 --patience 15
    finds:
      surplus Pod/ray-head-*: second-head
      surplus Pod/ray-workers-worker-*: second-head
  - name: stale-cache-named-head
    options: --only named-head --checks exactly-once,progress --faults rewind=2 --patience 15
