# Findings that killpoint accepts, each with its reason.
schema: 1
known:
  - reason: adopted late
    subject: client
    job: submit
    cause: no-owner
    alias: ConfigMap/settings-*
    found-by: kill-after
