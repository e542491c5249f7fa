title: JobSet
version: 0.12.0
about: It is installed from its own chart, with its webhooks. In the sweep `flavors`, Kueue admits the job.
install:
  module: sigs.k8s.io/jobset@v$VERSION
  build: {jobset: .}
command: sweep --subject subject.yaml --install $SOURCE/charts/jobset
sweeps:
  - name: whole
    whole: true
    options: --only train
  - name: flavors
    options: --only kueue --checks flavor-persistence --faults remove-label@create:Job/train-workers-0 --patience 10
