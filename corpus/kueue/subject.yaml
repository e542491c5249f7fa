# Kueue itself, from its own chart, which --install names.
schema: 1
name: kueue
jobs:
  - name: job
    with: none
    images: {"*/kueue:*": kueue}
    setup: queues.yaml
    apply: job.yaml
