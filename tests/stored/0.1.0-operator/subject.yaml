name: operator
version: "1.0"
jobs:
  - name: reconcile
    command: [sh, operator.sh]
    crd: crd.yaml
    apply: task.yaml
    settle: 2
    faults: kill-after@1,kill-after@3,kill-after@4
