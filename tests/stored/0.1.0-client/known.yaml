# Findings that killpoint accepts, each with its reason.
schema: 1
known:
  - reason: a known defect
    subject: client
    job: submit
    cause: no-owner
    alias: ConfigMap/settings-*
    found-by: kill-after
  - reason: a known defect
    subject: client
    job: submit
    cause: no-owner
    alias: ConfigMap/job-*
    found-by: kill-after
  - reason: a known defect
    subject: client
    job: submit
    cause: no-owner
    alias: ConfigMap/scratch-*
    found-by: kill-after
  - reason: a known defect
    subject: client
    job: submit
    check: honest-outcome
    cause: false-failure
    alias: Pod/driver
    found-by: reject
