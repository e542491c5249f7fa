title: Kubeflow's training-operator
version: 1.9.4
about: It is installed from its own kustomize folder, with its webhooks, and runs a PyTorchJob.
install:
  module: github.com/kubeflow/training-operator@v$VERSION
  build: {training-operator: ./cmd/training-operator.v1}
command: sweep --subject subject.yaml --install $SOURCE/manifests/overlays/standalone
sweeps:
  - name: whole
    whole: true
    recorded: false
    options: --patience 15
