# Kueue itself, from its own chart, which --install names.
schema: 1
name: kueue
jobs:
  - name: job
    with: none
    images: &images {"*/kueue:*": kueue}
    setup: queues.yaml
    apply: job.yaml
  - name: pod
    with: none
    images: *images
    setup: queues.yaml
    apply: pod.yaml
