# Findings that killpoint accepts, each with its reason.
schema: 1
known:
  - reason: a known defect
    subject: operator
    job: reconcile
    cause: no-owner
    alias: ConfigMap/settings-*
    found-by: kill-after
  - reason: a known defect
    subject: operator
    job: reconcile
    check: exactly-once
    cause: surplus
    alias: Pod/worker-*
    found-by: kill-after
  - reason: a known defect
    subject: operator
    job: reconcile
    check: progress
    cause: other-status
    alias: Task/job
    found-by: kill-after
