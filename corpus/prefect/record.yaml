title: Prefect
version: 0.8.1
about: >-
  This is the Kubernetes worker of prefect-kubernetes, with Prefect 3.9.9. A script hands it one flow run.
  The job `flow-run` has `store_env_as_secret` on, and the job `api-key` has `create_secret_for_api_key`.
install:
  pip: [prefect-kubernetes==$VERSION, prefect==3.9.9]
  env: {PREFECT_HOME: $STATE}
command: sweep --subject subject.yaml
bugs:
  two-jobs:
    what: When the reply to the Job's create is lost, the flow run gets two Jobs.
    cause: "`_create_job` in `worker.py` retries the create, and the manifest has only a `generateName`."
    seen: Both creates are stored, and two Jobs each have a running pod.
    rate: 10
  secret-leak:
    what: A kill or one failed write leaks the Secret that holds the flow run's environment.
    cause: "`_create_job` makes the Secret with no owner, and adds one after the Job's create, in a patch that it tries once."
    seen: The Secret has no owner, and is still there once the Job has been deleted.
    rate: 10
  key-leak:
    what: A kill or a lost reply leaks the Secret that holds the worker's API key.
    cause: >-
      `_replace_api_key_with_secret` makes the Secret with no owner and under the worker's random name. Only a list in
      memory says that `teardown` has to delete it, and it gets there once the create is answered.
    seen: The Secret has no owner, no delete is sent, and it is still there once the worker has exited.
    rate: 10
sweeps:
  - name: submission
    options: --only flow-run --faults kill-after,lost-reply,reject=500
    finds:
      surplus Job/pi-*: two-jobs
      no-owner Secret/pi-env-*: secret-leak
  - name: api-key
    options: --only api-key --faults kill-after@1,lost-reply@1
    finds:
      no-owner Secret/prefect-kubernetesworker-*-*-*-*-*-api-key: key-leak
