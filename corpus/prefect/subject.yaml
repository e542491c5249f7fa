# Prefect's Kubernetes worker, by the `python` on PATH. It has no Prefect server.
schema: 1
name: prefect-kubernetes
version: 0.8.1
jobs:
  - name: flow-run
    with: none
    in-cluster: true
    command: &submit python submit.py {namespace}
    env:
      PREFECT_API_URL: http://127.0.0.1:4200/api # with none, it starts a server of its own
      PREFECT_LOGGING_TO_API_ENABLED: "false"
      PREFECT_INTEGRATIONS_KUBERNETES_WORKER_STORE_ENV_AS_SECRET: "true"
      DO_NOT_TRACK: "1"
  - name: api-key
    with: none
    in-cluster: true
    command: *submit
    env:
      PREFECT_API_URL: http://127.0.0.1:4200/api
      PREFECT_API_KEY: not-a-real-key
      PREFECT_LOGGING_TO_API_ENABLED: "false"
      PREFECT_INTEGRATIONS_KUBERNETES_WORKER_CREATE_SECRET_FOR_API_KEY: "true"
      DO_NOT_TRACK: "1"
