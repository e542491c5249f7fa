title: Kubeflow's training-operator
version: 1.9.4
about: It is installed from its own kustomize folder, with its webhooks, and runs a PyTorchJob.
install:
  module: github.com/kubeflow/training-operator@v$VERSION
  build: {training-operator: ./cmd/training-operator.v1}
command: sweep --subject subject.yaml --install $SOURCE/manifests/overlays/standalone
bugs:
  runs-again:
    what: After a kill, a job that has passed its `backoffLimit` runs again from the start.
    cause: >-
      `ReconcileJobs` in `pkg/controller.v1/common/job.go` deletes the failed pod before it stores the condition
      `Failed`, and nothing else records the failure.
    seen: The restarted operator creates both pods again, and the job is `Running` with a `backoffLimit` of 0.
    rate: 10
  service-kept:
    what: "A kill during the clean-up leaves a Service of a finished job, in spite of `cleanPodPolicy: All`."
    cause: "`DeletePodsAndServices` finds each Service by its pod, and deletes the pod first."
    seen: The job has succeeded and its pods are gone, and no delete is sent for the Service.
    rate: 10
sweeps:
  - name: clean-up
    options: --faults kill-after@delete:Pod/train-master-0#1 --patience 10
    finds:
      never-removed Pod/train-master-0: runs-again
      never-removed Service/train-master-0: service-kept
  - name: whole
    whole: true
    recorded: false
    options: --patience 15
