title: JobSet
version: 0.12.0
about: It is installed from its own chart, with its webhooks.
install:
  module: sigs.k8s.io/jobset@v$VERSION
  build: {jobset: .}
command: sweep --subject subject.yaml --install $SOURCE/charts/jobset
sweeps:
  - name: whole
    whole: true
    options: --only train
  - name: flavors
    options: >-
      --only kueue --checks flavor-persistence --patience 10
      --faults remove-label@create:Job/train-workers-0,remove-label@create:Job/train-leader-0+kill-after@create:Job/train-leader-0
