# JobSet from its own chart, which --install names.
schema: 1
name: jobset
version: 0.12.0
jobs:
  - name: train
    with: none
    images: {"*/jobset:*": jobset}
    apply: job.yaml
  - name: kueue
    with: kueue
    scheduler-config: {kueue: kueue.yaml}
    images: {"*/jobset:*": jobset}
    apply: job-kueue.yaml
