# Kubeflow's training-operator from its own kustomize folder, which --install names. It listens on every
# interface, so it runs only as a pod, with a network of its own.
schema: 1
name: training-operator
version: 1.9.4
jobs:
  - name: pytorch
    with: none
    images: {"*/training-operator:*": training-operator}
    apply: job.yaml
    roles:
      driver: training.kubeflow.org/job-role=master
